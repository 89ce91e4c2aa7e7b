//===- Team.h - Threads that share a reduction ------------------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_GPU_TEAM_H
#define GRAFT_LIB_CODEGEN_GPU_TEAM_H

#include "GpuEmitter.h"

namespace graft {

/// `size` threads of a block, `stride` apart, both powers of two. Every thread
/// of the block must take part in what a team does.
///
/// A thread whose turn lies past the end repeats the last position and drops
/// the outcome. Without a branch between them, its loads are all in flight at
/// once.
class Team {
public:
  using Value = mlir::Value;
  using Values = LoopBuilder::Values;

  struct Turn {
    IndexExpr position;
    /// False past the end, or null if that cannot be.
    Value counts;
  };

  Team(GpuEmitter &b, unsigned size, unsigned stride = 1);

  /// This thread's turns over an extent, if they are few enough to unroll. They
  /// are the same for each pass, which so finds its elements in registers.
  std::optional<llvm::SmallVector<Turn>> getTurns(const IndexExpr &extent,
                                                  unsigned width);
  Values loop(const IndexExpr &extent, unsigned width, mlir::ValueRange inits,
              llvm::function_ref<Values(const Turn &, mlir::ValueRange)> body);
  /// An element of a reduction, for every member. Its terms are taken `width`
  /// at a time, or else `index` may have lanes.
  Value reduce(mlir::Operation *reduction, llvm::ArrayRef<IndexExpr> index,
               unsigned width);

  /// Whether the code that follows runs more than once.
  bool repeats = false;

private:
  /// The steps of a loop, and the turns of each, whose loads overlap.
  struct Groups {
    IndexExpr count;
    int64_t turns;
  };
  Groups getGroups(const IndexExpr &extent, unsigned width) const;
  Turn getTurn(const IndexExpr &round, const IndexExpr &extent, unsigned width);
  Value combineMembers(mlir::Operation *reduction, Value own);

  GpuEmitter &b;
  unsigned size, stride;
  IndexExpr member;
  llvm::SmallVector<std::pair<Shape, llvm::SmallVector<Turn>>> unrolled;
};

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_GPU_TEAM_H
