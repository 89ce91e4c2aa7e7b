//===- TiledProduct.h - The tasks and tiles of the CPU's products ---------===//

#ifndef GRAFT_LIB_CODEGEN_CPU_TILEDPRODUCT_H
#define GRAFT_LIB_CODEGEN_CPU_TILEDPRODUCT_H

#include "Panel.h"

namespace graft {

/// A task multiplies a block of rows by one panel of columns, which stays in
/// the second-level cache meanwhile, and its tiles between them fetch the panel
/// of the next task. Unless the depth is small, each tile passes through a
/// small buffer on its way out, so that the epilogue is emitted once and not
/// for every register.
class TiledProduct {
public:
  using Value = mlir::Value;

  TiledProduct(CpuEmitter &b, schedule::CpuMatmulAttr schedule);
  TiledProduct(const TiledProduct &) = delete;
  TiledProduct &operator=(const TiledProduct &) = delete;
  virtual ~TiledProduct() = default;

  /// Gives the number of tasks.
  IndexExpr emit();

protected:
  /// Computes the sums of some rows, and passes them to `give` or `store`.
  virtual void multiplyTile(const Shape &tileRows,
                            const IndexExpr &tileInBlock) = 0;
  Shape at(const IndexExpr &row, const IndexExpr &column) const;
  /// Takes a tile's sums, in row-major order.
  void give(const Shape &tileRows, mlir::ValueRange sums);
  /// Puts them in the buffer, or adds them to what is there.
  void store(mlir::ValueRange sums, bool adds);
  /// One of `count` steps of a tile fetches its share of the next task's panel,
  /// of which each step stands for `bytes`.
  void prefetch(Panel &from, const IndexExpr &tileInBlock,
                const IndexExpr &step, const IndexExpr &count, int64_t bytes);

  /// Whether the panels are read once, in a run that the processor fetches best
  /// by itself.
  bool isStreamed() const;

  CpuEmitter &b;
  Value lhs;
  /// That of the sums.
  mlir::Type element;
  IndexExpr rows;
  int64_t mostUnrolled;
  Panel panel;

private:
  void finish(const IndexExpr &row, int64_t vector, Value sum);
  void emitTile(const IndexExpr &tile, const IndexExpr &tileInBlock);

  IndexExpr emitGroups(GroupedMatmulOp op);

  /// In a grouped product, these and `rows` are those of the task's block,
  /// which starts at `firstOfBlock`.
  RowTiles tiles;
  IndexExpr firstOfBlock;
  int64_t rowsPerTile, blockTiles, typicalTiles;
  Memory buffer;
  Shape batch;
  bool isBuffered;
};

/// The greatest divisor of `extent` up to `most`.
int64_t findDivisor(const IndexExpr &extent, int64_t most);

IndexExpr emitIntegerMatmul(CpuEmitter &b, schedule::CpuMatmulAttr schedule);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_TILEDPRODUCT_H
