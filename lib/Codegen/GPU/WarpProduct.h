//===- WarpProduct.h - A product in a warp's registers ----------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_GPU_WARPPRODUCT_H
#define GRAFT_LIB_CODEGEN_GPU_WARPPRODUCT_H

#include "Tile.h"

namespace graft {

/// The part of a tile that a warp reads.
struct TilePart {
  const Tile &tile;
  IndexExpr slot, firstLine, firstStep;

  IndexExpr getOffset(const IndexExpr &line, const IndexExpr &step) const {
    return tile.getOffset(slot, firstLine + line, firstStep + step);
  }
};

/// Sums of `rows` by `columns`, both multiples of 16. The warp's lanes form
/// eight groups of four. A group holds an eighth of the rows, and each of its
/// members a quarter of the columns. A thread's sums are in row-major order.
class WarpProduct {
public:
  using Value = mlir::Value;
  using Values = LoopBuilder::Values;

  static std::unique_ptr<WarpProduct>
  create(GpuEmitter &b, const Arithmetic &arithmetic, const TileShape &left,
         const TileShape &right, int64_t rows, int64_t columns);
  WarpProduct(GpuEmitter &b, int64_t rows, int64_t columns);
  WarpProduct(const WarpProduct &) = delete;
  WarpProduct &operator=(const WarpProduct &) = delete;
  virtual ~WarpProduct() = default;

  /// Which of the warp's rows and columns this thread's are.
  virtual IndexExpr getRow(int64_t own) const = 0;
  virtual IndexExpr getColumn(int64_t own) const = 0;
  virtual void multiply(const TilePart &left, const TilePart &right,
                        int64_t steps, Values &sums) const = 0;
  /// The left operand is the sums of a product with as many rows, whose tiles
  /// both had their steps innermost.
  virtual void multiplyHeld(mlir::ValueRange left, const TilePart &right,
                            Values &sums) const = 0;

  /// Stores the sums as rows of `pitch` from `offset` on.
  void store(const Memory &memory, const IndexExpr &offset, int64_t pitch,
             mlir::ValueRange sums) const;

  const int64_t ownRows, ownColumns;

protected:
  GpuEmitter &b;
  IndexExpr group, member;
};

std::unique_ptr<WarpProduct> createTensorCoreProduct(GpuEmitter &b,
                                                     mlir::Type element,
                                                     int64_t rows,
                                                     int64_t columns);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_GPU_WARPPRODUCT_H
