//===- ApproximateMath.cpp - Math functions that vectorize ----------------===//

#include "../../KernelDialects.h"
#include "Polynomials.h"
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

/// Upstream's polynomial for `erf` takes twice the instructions.
template <typename Op, Value (*Build)(ImplicitLocOpBuilder &, Value)>
static LogicalResult approximate(Op op, PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op.getType()).isF32())
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  rewriter.replaceOp(op, Build(b, op.getOperand()));
  return success();
}

namespace {
/// Calls libm lane by lane, for a function that LLVM has no intrinsic for and
/// would lose accuracy in spelling out.
template <typename Op>
struct CallLibm : OpRewritePattern<Op> {
  using OpRewritePattern<Op>::OpRewritePattern;

  LogicalResult matchAndRewrite(Op op,
                                PatternRewriter &rewriter) const override {
    Type element = getElementTypeOrSelf(op.getType());
    if (std::is_same_v<Op, math::ErfOp> && element.isF32())
      return failure();
    std::string name =
        (op->getName().stripDialect() + (element.isF32() ? "f" : "")).str();
    auto module = op->template getParentOfType<ModuleOp>();
    auto function = module.template lookupSymbol<func::FuncOp>(name);
    if (!function) {
      OpBuilder builder = OpBuilder::atBlockBegin(module.getBody());
      function =
          func::FuncOp::create(builder, op.getLoc(), name,
                               builder.getFunctionType(element, element));
      function.setPrivate();
    }
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    bool isVector = isa<VectorType>(op.getType());
    SmallVector<Value> lanes{op.getOperand()};
    if (isVector)
      lanes = vector::ToElementsOp::create(b, op.getOperand()).getResults();
    for (Value &lane : lanes)
      lane = func::CallOp::create(b, function, lane).getResult(0);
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
      return name == math::ExpOp::getOperationName();
    });
    patterns.add(approximate<math::ErfOp, approximateErf>);
    patterns.add(approximate<math::TanhOp, approximateTanh>);
    patterns.add<CallLibm<math::AcoshOp>, CallLibm<math::AsinhOp>,
                 CallLibm<math::AtanhOp>, CallLibm<math::ErfOp>,
                 CallLibm<math::ErfcOp>, CallLibm<math::ExpM1Op>,
                 CallLibm<math::Log1pOp>>(&getContext());
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
