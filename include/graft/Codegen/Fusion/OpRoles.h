//===- OpRoles.h - The part that an op can play in a kernel -----*- C++ -*-===//

#ifndef GRAFT_CODEGEN_FUSION_OPROLES_H
#define GRAFT_CODEGEN_FUSION_OPROLES_H

#include "graft/Dialect/Graft/IR/Graft.h"

namespace graft {

enum class Role : uint8_t {
  /// Gives a scalar or the `outs` of a generic, and is copied along with it.
  Support,
  /// Moves indices and nothing else.
  View,
  /// Costs less than a load: a constant, an iota or a widening.
  Trivial,
  Elementwise,
  RowReduction,
  ColumnReduction,
  Pool,
  Matmul,
  Convolution,
  Attention,
  Scatter,
  Scan,
  Sort,
  /// Stays in the program: a call, a launch, control flow or a return.
  Boundary,
  Unsupported,
};

Role getRole(mlir::Operation *op);
/// The emitter that alone can compute an op, and only one of them to a kernel.
std::optional<Emitter> getDemandedEmitter(Role role);

/// Whether ops may follow one of that role in its kernel.
bool takesEpilogue(Role role);

/// Gives the body of each generic its own copies of the constants and sizes
/// that canonicalization and CSE have moved out of it.
void sinkScalars(mlir::Operation *function);

/// The tensors whose elements an op reads, those that its body extracts from
/// included.
llvm::SmallVector<mlir::Value> getReadTensors(mlir::Operation *op);

/// The extent of the one reduced loop of a reduction or a product.
IndexExpr getReducedExtent(mlir::Operation *op);

/// Whether the op is a generic that reads each input at the index it writes.
bool isPointwise(mlir::Operation *op);

/// Whether a generic is long, or calls a math function that is more than one
/// instruction.
bool isCostly(mlir::Operation *op);
/// Whether the op is elementwise, and marked with `graft.recompute`.
bool isRecomputed(mlir::Operation *op);

/// Where the element at `index` of an op's input lands in its result. The op is
/// pointwise or an invertible view.
Shape getResultIndex(mlir::Operation *op, llvm::ArrayRef<IndexExpr> index);

/// Whether the op only converts its first operand to a float that holds it
/// exactly: a half or an int8, and in a generic also an f32.
bool isWidening(mlir::Operation *op);

/// Whether the op is a slice that keeps only the last position of a sort, which
/// nothing else reads. On the CPU their kernel selects it, and sorts nothing.
bool selectsOne(mlir::Operation *op);

/// Whether the op is a row reduction that gives one element, as that of a norm
/// of one vector does.
bool isStatistic(mlir::Operation *op);
/// Whether the op repeats, for each row of a matrix, a vector that fits in a
/// GPU's shared memory.
bool repeatsVector(mlir::Operation *op);

} // namespace graft

#endif // GRAFT_CODEGEN_FUSION_OPROLES_H
