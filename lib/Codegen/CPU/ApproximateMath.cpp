//===- ApproximateMath.cpp - Math functions that vectorize ----------------===//

#include "graft/Codegen/Passes.h"
#include "graft/Dialect/Plan/Plan.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace graft {
#define GEN_PASS_DEF_APPROXIMATEMATH
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
/// LLVM has no intrinsic for `erf`, so f64 calls libm lane by lane.
struct CallErf : OpRewritePattern<math::ErfOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(math::ErfOp op,
                                PatternRewriter &rewriter) const override {
    Type element = getElementTypeOrSelf(op.getType());
    if (!element.isF64())
      return failure();
    auto module = op->getParentOfType<ModuleOp>();
    auto erf = module.lookupSymbol<func::FuncOp>("erf");
    if (!erf) {
      OpBuilder builder = OpBuilder::atBlockBegin(module.getBody());
      erf = func::FuncOp::create(builder, op.getLoc(), "erf",
                                 builder.getFunctionType(element, element));
      erf.setPrivate();
    }
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    bool isVector = isa<VectorType>(op.getType());
    SmallVector<Value> lanes{op.getOperand()};
    if (isVector)
      lanes = vector::ToElementsOp::create(b, op.getOperand()).getResults();
    for (Value &lane : lanes)
      lane = func::CallOp::create(b, erf, lane).getResult(0);
    rewriter.replaceOp(
        op, isVector ? vector::FromElementsOp::create(b, op.getType(), lanes)
                     : lanes.front());
    return success();
  }
};

struct ApproximateMath : graft::impl::ApproximateMathBase<ApproximateMath> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
      return llvm::is_contained({math::ExpOp::getOperationName(),
                                 math::TanhOp::getOperationName(),
                                 math::ErfOp::getOperationName()},
                                name);
    });
    patterns.add<CallErf>(&getContext());
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
