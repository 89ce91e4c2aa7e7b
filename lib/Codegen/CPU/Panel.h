//===- Panel.h - The right operand of a CPU product -------------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_PANEL_H
#define GRAFT_LIB_CODEGEN_CPU_PANEL_H

#include "CpuEmitter.h"

namespace graft {

/// Whether a task can gather a panel of a matrix on its stack, which spares a
/// copy of the whole on each call.
bool canGatherPanels(mlir::Value matrix, int64_t lanes, int64_t width);

/// How the panels of a product's right operand lie in memory.
struct PanelLayout {
  PanelLayout(mlir::Value matrix, int64_t width);

  /// Whether whole panels can be read.
  bool isPadded;
  /// Whether it is packed as pairs of bf16.
  bool hasPairs = false;
  bool isTransposed = false;
  /// Whether each element takes arithmetic, as a quantized one does.
  bool isComputed = false;
  /// The bytes of one row, as it is stored.
  int64_t rowBytes = 0;
  /// The bytes between two rows, or zero if a panel is one run of memory.
  int64_t pitch = 0;
  /// The width of the narrower panels that it is packed in, or zero.
  int64_t packedWidth = 0;
};

/// The columns of a product's right operand that one task multiplies by. They
/// are read where they lie, or gathered on the stack first.
class Panel : public PanelLayout {
public:
  Panel(CpuEmitter &b, mlir::Value matrix, schedule::CpuMatmulAttr schedule);

  /// Starts a task.
  void select(const Shape &batch, const IndexExpr &number);
  /// The vectors of one row.
  CpuEmitter::Values read(const IndexExpr &step);
  /// Rows `2 * pair` and `2 * pair + 1`, in the halves of each 32-bit lane.
  CpuEmitter::Values readPairs(const IndexExpr &pair);
  /// Asks for part of the next task's panel, counted in bytes from its start.
  void prefetchNext(const IndexExpr &bytes);
  /// The lanes of a vector that are columns of the matrix, or null for all.
  mlir::Value getMask(int64_t vector);

  const IndexExpr columns, depth;
  const unsigned lanes, vectors;
  const int64_t width;
  IndexExpr first;

private:
  Shape at(const IndexExpr &step, const IndexExpr &column) const;
  CpuEmitter::Values readInPlace(const IndexExpr &step);
  void storeRows(const IndexExpr &firstRow, const IndexExpr &vector,
                 mlir::ValueRange rows);
  void gatherTransposed();

  CpuEmitter &b;
  mlir::Value matrix;
  std::optional<Memory> gathered;
  Shape batch;
};

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_PANEL_H
