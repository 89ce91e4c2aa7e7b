//===- Tile.h - Blocks of matrices in shared memory -------------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_GPU_TILE_H
#define GRAFT_LIB_CODEGEN_GPU_TILE_H

#include "GpuEmitter.h"

namespace graft {

/// The `mma.sync` that is emitted for halves.
inline constexpr MmaShape kMmaShape{16, 8, 16};

/// How products are computed, which decides how their operands are staged.
struct Arithmetic {
  /// Tensor cores serve if the operands widen one half type, some perhaps int8
  /// instead, and for f32 if the program allows TF32. PyTorch's setting for
  /// that does not extend to attention.
  static bool allowsTensorCores(const Kernel &kernel, const Gpu &hardware);
  Arithmetic(const Kernel &kernel, bool usesTensorCores);

  int64_t getBytes() const { return getElementBytes(element); }

  /// The type in shared memory.
  mlir::Type element;
  bool usesTensorCores;
};

/// The last two dimensions of an operand, seen as lines by the steps of a
/// reduction. A line is a row of the left operand or a column of the right.
struct TileShape {
  int64_t lines, steps;
  /// Whether the tensor's last dimension is that of the steps.
  bool hasStepsLast;
  /// Whether neighbouring steps are neighbours in shared memory.
  bool hasStepsInnermost;

  int64_t getPitch(const Arithmetic &arithmetic) const;
  int64_t getSize(const Arithmetic &arithmetic) const {
    return (hasStepsInnermost ? lines : steps) * getPitch(arithmetic);
  }
};

/// The tiles of the left and the right operand of a matmul kernel.
std::pair<TileShape, TileShape> getOperandTiles(const Kernel &kernel,
                                                int64_t rows, int64_t columns,
                                                int64_t depth);

/// Slots of shared memory that each hold a block of a tensor. Elements past the
/// tensor's end are zero. The vectors of each row are shuffled, so that eight
/// rows spread over the memory banks. Padding would do that too, but `cp.async`
/// is slow unless it fills whole lines.
class Tile {
public:
  using Value = mlir::Value;
  /// Stores that wait for their loads, so that all loads are issued first.
  using Stores = llvm::SmallVector<std::function<void()>>;

  Tile(GpuEmitter &b, const Arithmetic &arithmetic, Value tensor,
       const TileShape &shape, int64_t slots);

  /// The same memory with lines and steps exchanged, which is not to be filled.
  /// The steps must have been innermost.
  Tile transpose() const {
    return {*this, {shape.steps, shape.lines, false, false}};
  }

  /// Starts this thread's share of a block, with `cp.async` where it can.
  void fill(const IndexExpr &slot, llvm::ArrayRef<IndexExpr> batch,
            const IndexExpr &firstLine, const IndexExpr &firstStep,
            Stores &stores) const;
  /// The rest of an element's vector follows it.
  IndexExpr getOffset(const IndexExpr &slot, const IndexExpr &line,
                      const IndexExpr &step) const;

  const TileShape shape;
  const Memory memory;

private:
  Tile(const Tile &other, const TileShape &shape)
      : shape(shape), memory(other.memory), b(other.b), pitch(other.pitch),
        size(other.size), unit(other.unit), shuffled(other.shuffled) {}

  IndexExpr getStoredOffset(const IndexExpr &slot, const IndexExpr &row,
                            const IndexExpr &column) const;
  bool copyAsync(const GpuEmitter::Place &source, const IndexExpr &offset,
                 Value inside, Value owned) const;

  GpuEmitter &b;
  Value tensor;
  int64_t pitch, size;
  /// The elements of a vector, and how many vectors are shuffled together.
  int64_t unit, shuffled;
};

/// Takes a stage and its slot.
using StageFiller = llvm::function_ref<void(const IndexExpr &,
                                            const IndexExpr &, Tile::Stores &)>;

/// Starts the stages that `runPipeline` would start first. The first call of
/// its own `fill` must then leave those tiles alone.
void fillAhead(GpuEmitter &b, const IndexExpr &count, const IndexExpr &extent,
               int64_t slots, StageFiller fill);

/// Runs `compute` on each of `count` stages, at most `extent`, while `fill`
/// loads later ones into other slots. Both take the stage and its slot. One
/// slot serves only for one stage.
LoopBuilder::Values runPipeline(
    GpuEmitter &b, const IndexExpr &count, const IndexExpr &extent,
    int64_t slots, mlir::ValueRange inits, StageFiller fill,
    llvm::function_ref<LoopBuilder::Values(const IndexExpr &, const IndexExpr &,
                                           mlir::ValueRange)>
        compute);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_GPU_TILE_H
