//===- Processor.h - The CPU that code is compiled for ----------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_PROCESSOR_H
#define GRAFT_LIB_CODEGEN_CPU_PROCESSOR_H

#include "graft/Dialect/Graft/IR/Graft.h"
#include "graft/Target/Hardware.h"

#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace graft {

class Processor {
public:
  /// `arch` is `native`, or LLVM's name for a processor of the host's family.
  static mlir::FailureOr<Processor> get(llvm::StringRef arch,
                                        mlir::Location location);

  llvm::StringRef getName() const { return machine->getTargetCPU(); }
  /// The extensions that its code may use, with commas between.
  std::string getFeatures() const;
  /// The lanes of one register, for the type that `element` is computed in.
  unsigned getLanes(mlir::Type element) const;
  /// The columns of a register tile, for a matrix with so many.
  int64_t getTileColumns(mlir::Type element, const IndexExpr &columns) const;
  /// The rows of a register tile that is so many vectors wide.
  int64_t getTileRows(int64_t vectors) const;
  const CpuFamily &getFamily() const { return *family; }

  /// Whether it multiplies and adds pairs of bf16 in one instruction.
  bool hasPairProduct() const { return family->bfloat16DotDepth == 2; }
  static constexpr llvm::StringLiteral kPairProduct =
      "llvm.x86.avx512bf16.dpbf16ps.512";

  /// The intrinsic that adds four products of bytes to each of so many lanes.
  std::optional<std::string> getByteProduct(unsigned lanes) const;
  /// The columns of an integer product's tile, which has two sets of sums.
  int64_t getIntegerTileColumns(const IndexExpr &columns) const;

  /// Optimizes the module, compiles it and links it as a shared object.
  llvm::Expected<std::string> link(llvm::Module &module) const;

private:
  std::shared_ptr<llvm::TargetMachine> machine;
  const CpuFamily *family = nullptr;
};

/// Compiles a module of the LLVM dialect, once `adapt` has changed its LLVM IR,
/// and puts a `plan.binary` in its place.
mlir::LogicalResult
replaceWithBinary(mlir::Operation *code, llvm::StringRef target,
                  llvm::StringRef arch,
                  llvm::function_ref<llvm::Error(llvm::Module &)> adapt = {});

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_PROCESSOR_H
