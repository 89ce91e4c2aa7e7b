//===- Pipelines.h - Whole pipelines, and what they need --------*- C++ -*-===//

#ifndef GRAFT_PIPELINES_PIPELINES_H
#define GRAFT_PIPELINES_PIPELINES_H

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/CommandLine.h"

namespace graft {

enum class Target : uint8_t { Cpu, Cuda, CudaSimulator };

llvm::StringRef getName(Target target);
/// The names of the targets, for a command-line option.
llvm::cl::ValuesClass getTargetValues();

/// Where, between the stages, passes of the user's can run.
enum class Point : uint8_t {
  Imported,
  Legalized,
  Prepared,
  Fused,
  Scheduled,
  Planned
};
inline constexpr llvm::StringLiteral kPointNames[] = {
    "imported", "legalized", "prepared", "fused", "scheduled", "planned"};

struct UserPasses {
  Point point;
  /// The text of a pipeline on a module, which must parse.
  std::string pipeline;
};

struct CompileOptions {
  Target target = Target::Cpu;
  /// Empty for the one that the module records, or the target's default.
  std::string arch;
  bool fallback = true;
  bool freeze = true;
  /// Each is `SELECTOR=SCHEME` or `SELECTOR=none`.
  llvm::SmallVector<std::string> quantize;
  /// The time limit, if schedules are to be chosen by measuring.
  std::optional<double> tuningSeconds;
  llvm::SmallVector<UserPasses, 0> userPasses = {};
  /// `eager` or `native`. Empty stands for the second if there is no fallback.
  std::string random = {};
};

/// From imported IR to a `plan.program` and the binary of its kernels.
void buildCompilePipeline(mlir::OpPassManager &passes,
                          const CompileOptions &options);

/// Graft's dialects, and those of upstream that it lowers through.
void registerDialects(mlir::DialectRegistry &registry);
/// Graft's passes and pipelines, and the upstream passes that those use.
void registerPasses();

} // namespace graft

#endif // GRAFT_PIPELINES_PIPELINES_H
