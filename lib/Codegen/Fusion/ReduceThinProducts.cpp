//===- ReduceThinProducts.cpp - Matrix times vector as a reduction --------===//

#include "graft/Codegen/Fusion/Sources.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Dialect/Graft/Transforms/GroupedProduct.h"

namespace graft {
#define GEN_PASS_DEF_REDUCETHINPRODUCTS
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

static Value buildReduction(MatmulOp op) {
  TensorBuilder b(op);
  int64_t rank = getRank(op);
  bool alongColumns = getShape(op.getType()).back() != 1 &&
                      getStoredForm(op.getRhs()).hasContiguousRows;
  Value lhs = b.unsqueeze(b.widen(op.getLhs()), alongColumns ? rank : rank - 1);
  Value rhs = b.widen(alongColumns ? op.getRhs() : b.transpose(op.getRhs()));
  Value terms = b.binary(BinaryKind::Mul, lhs, b.unsqueeze(rhs, rank - 2));
  Value sum =
      b.reduceKeeping(BinaryKind::Add, terms, alongColumns ? rank - 1 : rank);
  return b.convert(b.reshape(sum, getShape(op.getType())),
                   op.getType().getElementType());
}

namespace {
struct ReduceThinProducts
    : graft::impl::ReduceThinProductsBase<ReduceThinProducts> {
  void runOnOperation() override {
    if (!isProgram(getOperation()))
      return;
    getOperation().walk([](GroupedMatmulOp op) {
      StoredForm form = getStoredForm(op.getRhs());
      if (!hasFewRows(op) || !form.hasContiguousColumns)
        return;
      TensorBuilder b(op);
      op.replaceAllUsesWith(multiplyRowByRow(b, op));
      op.erase();
    });
    getOperation().walk([](MatmulOp op) {
      Shape shape = getShape(op.getType());
      bool thin = shape.back() == 1 || shape.end()[-2] == 1 ||
                  getShape(op.getLhs()).back() == 1;
      // Only the CPU packs a matrix for its GEMM.
      if (!thin ||
          (!isForGpu(op) &&
           getStoredForm(op.getRhs()).source.getDefiningOp<MaterializeOp>()))
        return;
      op.replaceAllUsesWith(buildReduction(op));
      op.erase();
    });
  }
};
} // namespace
