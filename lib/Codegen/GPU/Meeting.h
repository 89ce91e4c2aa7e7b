//===- Meeting.h - Blocks that share a sum ----------------------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_GPU_MEETING_H
#define GRAFT_LIB_CODEGEN_GPU_MEETING_H

#include "GpuEmitter.h"

namespace graft {

/// Several blocks compute parts of each tile of the result. Each leaves its
/// part in global memory, and the last to arrive combines them all in a fixed
/// order. So no block waits for another, and no result depends on timing.
class Meeting {
public:
  using Value = mlir::Value;

  /// Fixes the launch. A tile has `most` parts, or fewer in a call with more
  /// tiles than the example has, which bounds the memory that they take.
  Meeting(GpuEmitter &b, const IndexExpr &tiles, int64_t most,
          unsigned threads);

  /// Room for `count` elements of each part.
  Memory reserve(mlir::Type element, int64_t count);
  /// Where a part of this block's tile starts there.
  IndexExpr getOffset(const IndexExpr &which) const {
    return (which * tiles + tile) * partSize;
  }
  /// If `present` blocks share the tile, and not just one, runs `store` and
  /// arrives. Gives whether this block is the one to go on.
  Value arrive(const IndexExpr &present, llvm::function_ref<void()> store);

  const int64_t most;
  /// How many parts each tile has, and which tile and part are this block's.
  IndexExpr parts = 1, tile, part;

private:
  GpuEmitter &b;
  IndexExpr tiles;
  int64_t maxBlocks, partSize = 0;
  Value counters, workspace;
};

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_GPU_MEETING_H
