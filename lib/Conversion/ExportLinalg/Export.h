//===- Export.h - The steps of graft-export-linalg --------------*- C++ -*-===//
//
// Types keep their `#graft.sizes` until the last step, so that the builders of
// typed ops serve throughout. The IR need not verify in between.
//
//===----------------------------------------------------------------------===//

#ifndef GRAFT_LIB_CONVERSION_EXPORTLINALG_EXPORT_H
#define GRAFT_LIB_CONVERSION_EXPORTLINALG_EXPORT_H

#include "graft/Dialect/Graft/IR/Signature.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"

namespace graft::exporting {

/// In the order that they run. Each may build ops that a later one lowers.
void expandComposites(mlir::func::FuncOp function);
void expandOrderings(mlir::func::FuncOp function);
void lowerIndexing(mlir::func::FuncOp function);
void lowerWindows(mlir::func::FuncOp function);
void lowerReductions(mlir::func::FuncOp function);
void lowerViews(mlir::func::FuncOp function);
/// `late` has the `index` value of each symbol that no input binds.
using LateSymbols = llvm::DenseMap<unsigned, mlir::Value>;
mlir::LogicalResult lowerSizes(mlir::func::FuncOp function,
                               const LateSymbols &late);
/// `written` has the path of each input that any entry point writes.
mlir::LogicalResult lowerSignature(mlir::func::FuncOp function,
                                   const llvm::StringSet<> &written,
                                   bool useGlobals);

/// A size as an `index`, or as an attribute if it is fixed.
mlir::OpFoldResult buildSize(TensorBuilder &b, const IndexExpr &size);
llvm::SmallVector<mlir::OpFoldResult> buildSizes(TensorBuilder &b,
                                                 llvm::ArrayRef<IndexExpr> all);
mlir::Value buildEmpty(TensorBuilder &b, mlir::Type type);
/// The tensor that a reduction of that kind starts from.
mlir::Value buildStart(TensorBuilder &b, BinaryKind kind,
                       llvm::ArrayRef<IndexExpr> shape, mlir::Type element);

/// Replaces each op of the given kinds with what `lower` builds before it, in
/// the op's own element type. A null leaves the op as it is.
template <typename... Ops, typename Lower>
void replaceEach(mlir::func::FuncOp function, Lower lower) {
  function.walk([&](mlir::Operation *any) {
    llvm::TypeSwitch<mlir::Operation *>(any).Case<Ops...>([&](auto op) {
      TensorBuilder b(op);
      mlir::Value old = op->getResult(0), lowered = lower(b, op);
      if (!lowered)
        return;
      old.replaceAllUsesWith(
          b.convert(lowered, mlir::getElementTypeOrSelf(old)));
      op->erase();
    });
  });
}

} // namespace graft::exporting

#endif // GRAFT_LIB_CONVERSION_EXPORTLINALG_EXPORT_H
