//===- ApproximateMath.cpp - Math functions that vectorize ----------------===//

#include "../../KernelDialects.h"
#include "../Processor.h"
#include "Functions.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace graft {
#define GEN_PASS_DEF_APPROXIMATEMATH
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;
using elementary::Real;

static bool isSupported(Type type) {
  if (auto vector = dyn_cast<VectorType>(type);
      vector && vector.getRank() == 1 && !vector.isScalable())
    type = vector.getElementType();
  return type.isF32() || type.isF64();
}

static bool isOne(Value value) {
  if (auto broadcast = value.getDefiningOp<vector::BroadcastOp>())
    value = broadcast.getSource();
  return matchPattern(value, m_OneFloat());
}

/// Replaces `1 + exp(x)`, the divisor of a sigmoid, as a whole.
static void replaceOnePlusExp(arith::AddFOp sum) {
  bool startsWithOne = isOne(sum.getLhs());
  auto exp = sum.getOperand(startsWithOne).getDefiningOp<math::ExpOp>();
  if (!exp || !exp->hasOneUse() || !isOne(sum.getOperand(!startsWithOne)) ||
      !isSupported(sum.getType()))
    return;
  ImplicitLocOpBuilder b(exp.getLoc(), sum);
  Real x(elementary::Operand{&b, exp.getOperand()});
  sum.replaceAllUsesWith(elementary::onePlusExp(x).value);
  sum.erase();
  exp.erase();
}

namespace {
/// One of libm's functions, and the op that stands for it.
struct Function {
  StringLiteral op, name;
  Real (*unary)(Real) = nullptr;
  Real (*binary)(Real, Real) = nullptr;
};

class ReplaceFunction : public RewritePattern {
public:
  ReplaceFunction(MLIRContext *context, const Function &function, bool usesLibm)
      : RewritePattern(function.op, /*benefit=*/1, context), function(function),
        usesLibm(usesLibm) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    if (!isSupported(op->getResult(0).getType()))
      return failure();
    ImplicitLocOpBuilder b(op->getLoc(), rewriter);
    SmallVector<Real, 2> operands;
    for (Value operand : op->getOperands())
      operands.emplace_back(elementary::Operand{&b, operand});
    Real result = usesLibm ? elementary::callLibm(function.name, operands)
                  : function.unary ? function.unary(operands[0])
                                   : function.binary(operands[0], operands[1]);
    rewriter.replaceOp(op, result.value);
    return success();
  }

private:
  Function function;
  bool usesLibm;
};
} // namespace

static constexpr Function kFunctions[] = {
    {"arith.remf", "fmod", nullptr, elementary::fmod},
    {"math.acos", "acos", elementary::acos},
    {"math.acosh", "acosh", elementary::acosh},
    {"math.asin", "asin", elementary::asin},
    {"math.asinh", "asinh", elementary::asinh},
    {"math.atan", "atan", elementary::atan},
    {"math.atan2", "atan2", nullptr, elementary::atan2},
    {"math.atanh", "atanh", elementary::atanh},
    {"math.cos", "cos", elementary::cos},
    {"math.cosh", "cosh", elementary::cosh},
    {"math.erf", "erf", elementary::erf},
    {"math.erfc", "erfc", elementary::erfc},
    {"math.exp", "exp", elementary::exp},
    {"math.exp2", "exp2", elementary::exp2},
    {"math.expm1", "expm1", elementary::expm1},
    {"math.log", "log", elementary::log},
    {"math.log10", "log10", elementary::log10},
    {"math.log1p", "log1p", elementary::log1p},
    {"math.log2", "log2", elementary::log2},
    {"math.powf", "pow", nullptr, elementary::pow},
    {"math.sin", "sin", elementary::sin},
    {"math.sinh", "sinh", elementary::sinh},
    {"math.tan", "tan", elementary::tan},
    {"math.tanh", "tanh", elementary::tanh}};

/// The formulas rely on a fused multiply-add. Only x86 processors may lack one,
/// and there each would itself be a call of libm.
static bool hasFusedMultiplyAdd(const Processor &processor) {
  std::string features = processor.getFeatures();
  auto has = [&](StringRef feature) {
    return llvm::is_contained(llvm::split(features, ','), feature);
  };
  return !has("sse2") || has("fma") || has("fma4");
}

namespace {
struct ApproximateMath : graft::impl::ApproximateMathBase<ApproximateMath> {
  void runOnOperation() override {
    Operation *code = getOperation(), *program = code;
    while (program->getParentOp())
      program = program->getParentOp();
    std::optional<Processor> processor =
        Processor::get(getArch(program, kCpuTarget, ""), code->getLoc());
    if (!processor)
      return signalPassFailure();
    bool usesLibm = !hasFusedMultiplyAdd(*processor);
    if (!usesLibm)
      code->walk(replaceOnePlusExp);
    RewritePatternSet patterns(&getContext());
    for (const Function &function : kFunctions)
      patterns.add<ReplaceFunction>(&getContext(), function, usesLibm);
    walkAndApplyPatterns(code, std::move(patterns));
  }
};
} // namespace
