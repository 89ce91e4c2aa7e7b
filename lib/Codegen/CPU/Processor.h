//===- Processor.h - The CPU that code is compiled for ----------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_PROCESSOR_H
#define GRAFT_LIB_CODEGEN_CPU_PROCESSOR_H

#include "graft/Dialect/Graft/IR/Graft.h"

#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace graft {

inline constexpr int64_t kCacheLine = 64;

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
  /// The vectors across a register tile, for a matrix with so many columns.
  unsigned getTileVectors(mlir::Type element, const IndexExpr &columns) const;
  /// The rows of a register tile. With its vectors, the accumulators take three
  /// quarters of the registers.
  static constexpr unsigned kTileRows = 6;

  /// Whether it multiplies and adds pairs of bf16 in one instruction.
  bool hasPairProduct() const { return pairProduct; }
  static constexpr llvm::StringLiteral kPairProduct =
      "llvm.x86.avx512bf16.dpbf16ps.512";

  /// Optimizes the module, compiles it and links it as a shared object.
  llvm::Expected<std::string> link(llvm::Module &module) const;

private:
  std::shared_ptr<llvm::TargetMachine> machine;
  unsigned vectorBytes = 16, vectorRegisters = 16;
  bool pairProduct = false;
};

/// Compiles a module of the LLVM dialect, once `adapt` has changed its LLVM IR,
/// and puts a `plan.binary` in its place.
mlir::LogicalResult
replaceWithBinary(mlir::Operation *code, llvm::StringRef target,
                  llvm::StringRef arch,
                  llvm::function_ref<llvm::Error(llvm::Module &)> adapt = {});

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_PROCESSOR_H
