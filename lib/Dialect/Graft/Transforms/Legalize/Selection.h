//===- Selection.h - The elements that an index means -----------*- C++ -*-===//

#ifndef GRAFT_LIB_DIALECT_GRAFT_TRANSFORMS_LEGALIZE_SELECTION_H
#define GRAFT_LIB_DIALECT_GRAFT_TRANSFORMS_LEGALIZE_SELECTION_H

#include "AtenCall.h"

namespace graft {

/// The shape of what is picked, and an index tensor for each dimension.
struct Selection {
  Shape shape;
  llvm::SmallVector<mlir::Value> indices;
};

/// PyTorch's advanced indexing. A null index keeps its dimension.
Selection selectAdvanced(AtenCall &call, mlir::Value source,
                         llvm::SmallVector<mlir::Value> indices);
/// `index` along one dimension, and each element's own position along the rest.
Selection selectAlong(AtenCall &call, mlir::Value index, int64_t dim);
/// The argument 'index' as the only index, for the dimension 'dim'.
Selection selectRows(AtenCall &call, mlir::Value source);
/// The diagonal that the arguments 'offset', 'dim1' and 'dim2' name, which has
/// the shape `picked`.
Selection selectDiagonal(AtenCall &call, mlir::Value source,
                         const Shape &picked);

struct StridedView {
  /// The argument 'self', flat, with its dimensions in `order`.
  mlir::Value memory;
  /// Where each element of the view lies there.
  mlir::Value position;
  llvm::SmallVector<int64_t> order;
};
/// For an operator that addresses the storage of 'self', whose layout the
/// importer gives. There is none unless the view lies within that tensor.
std::optional<StridedView> getStridedView(AtenCall &call);

/// An argument of which rank zero counts as rank one, as PyTorch lets it.
mlir::Value getIndexed(AtenCall &call, llvm::StringRef name);

} // namespace graft

#endif // GRAFT_LIB_DIALECT_GRAFT_TRANSFORMS_LEGALIZE_SELECTION_H
