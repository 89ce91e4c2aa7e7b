//===- MemoryUses.h - The memory that launches read and write ---*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_FUSION_MEMORYUSES_H
#define GRAFT_LIB_CODEGEN_FUSION_MEMORYUSES_H

#include "graft/Dialect/Graft/IR/Graft.h"

namespace graft {

/// The owners of the memory that launches use.
struct MemoryUses {
  MemoryUses() = default;
  explicit MemoryUses(LaunchOp launch) {
    reads.insert_range(llvm::map_range(launch.getInputs(), getMemoryOwner));
    writes.insert_range(llvm::map_range(launch.getOutputs(), getMemoryOwner));
  }

  bool dependsOn(const MemoryUses &other) const {
    auto meets = [](const Owners &few, const Owners &many) {
      return llvm::any_of(
          few, [&](mlir::Value each) { return many.contains(each); });
    };
    return meets(reads, other.writes) || meets(writes, other.writes) ||
           meets(writes, other.reads);
  }
  void add(const MemoryUses &other) {
    reads.insert_range(other.reads);
    writes.insert_range(other.writes);
  }

  using Owners = llvm::DenseSet<mlir::Value>;
  Owners reads, writes;
};

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_FUSION_MEMORYUSES_H
