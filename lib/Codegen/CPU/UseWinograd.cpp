//===- UseWinograd.cpp - Transform the weights of 3x3 convolutions --------===//

#include "WinogradPoints.h"
#include "graft/Analysis/FrozenValues.h"
#include "graft/Codegen/Fusion/Im2col.h"
#include "graft/Codegen/Fusion/Sources.h"
#include "graft/Codegen/Passes.h"
#include "graft/Codegen/Stages.h"
#include "graft/Dialect/Graft/Transforms/DeadOps.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

namespace graft {
#define GEN_PASS_DEF_USEWINOGRAD
#include "graft/Codegen/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

/// The time that tiles of that side take, in multiply-adds. A side of 1 stands
/// for the GEMM.
static double estimateTime(ChannelsLastConvolutionOp op,
                           const SymbolRanges &ranges, int64_t side,
                           bool isFrozen) {
  // A weight comes from main memory, and a transform costs about as much as so
  // many more channels on the other side.
  constexpr double kWeightTime = 18, kTransformChannels = 12;
  // Weights that change are transformed and packed on each call.
  constexpr double kPreparingTime = 64;
  Shape shape = getShape(op.getType());
  auto tiles = static_cast<double>(ranges.getHint(
      shape[0] * shape[1].ceilDiv(side) * shape[2].ceilDiv(side)));
  auto inputs = static_cast<double>(op.getGroupInputs()),
       outputs = static_cast<double>(op.getGroupOutputs());
  double extra = side > 1 ? kTransformChannels : 0;
  double preparing = side > 1 && !isFrozen ? kPreparingTime : 0;
  return static_cast<double>((side + 2) * (side + 2)) *
         (std::max(tiles * (inputs + extra) * (outputs + extra),
                   kWeightTime * inputs * outputs) +
          preparing * inputs * outputs);
}

/// Evaluates the three taps along a dimension as a polynomial at each point,
/// and divides by the product of that point's distances from the others.
static Value transformTaps(TensorBuilder &b, Value weight, int64_t dim,
                           int64_t side) {
  SmallVector<double> points{0};
  for (double point : getWinogradPoints(side))
    points.append({point, -point});
  auto getTap = [&](int64_t tap) {
    return Formula(b, b.slice(weight, dim, tap, 1));
  };
  SmallVector<Value> rows;
  for (double point : points) {
    double scale = 1;
    for (double other : points)
      scale /= other == point ? 1 : point - other;
    rows.push_back(((getTap(2) * point + getTap(1)) * point + getTap(0)) *
                   scale);
  }
  rows.push_back(getTap(2));
  return MaterializeOp::create(b, b.concat(rows, dim));
}

static void rewrite(ChannelsLastConvolutionOp op, int64_t side, bool isFrozen) {
  absorbPadding(op);
  TensorBuilder b(op);
  if (!getStoredForm(op.getInput()).hasContiguousRows)
    op.getInputMutable().assign(MaterializeOp::create(b, op.getInput()));
  int64_t inputs = op.getGroupInputs(), outputs = op.getGroupOutputs();
  Value weight = b.reshape(MaterializeOp::create(b, op.getWeight()),
                           {3, 3, inputs * outputs});
  if (isFrozen)
    weight = b.convert(weight, b.getF64Type());
  weight = transformTaps(b, transformTaps(b, weight, 0, side), 1, side);
  op.getWeightMutable().assign(
      b.reshape(b.convert(weight, b.getF32Type()),
                {(side + 2) * (side + 2) * inputs, outputs}));
  op.setWinograd(side);
}

namespace {
struct UseWinograd : graft::impl::UseWinogradBase<UseWinograd> {
  void runOnOperation() override {
    // It costs memory and accuracy, so the gain must be clear.
    constexpr double kMargin = 0.75;
    constexpr int64_t kFewestChannels = 32;
    func::FuncOp program = getOperation();
    if (!isProgram(program) || isForGpu(program))
      return;
    FrozenValues frozen(program);
    SymbolRanges ranges(program);
    program.walk([&](ChannelsLastConvolutionOp op) {
      Value stored = getStoredForm(op.getWeight()).source;
      if (op.getWinograd() || !op.allowsWinograd() ||
          !getElementTypeOrSelf(stored).isF32() ||
          !op.getType().getElementType().isF32() ||
          std::min(op.getGroupInputs(), op.getGroupOutputs()) < kFewestChannels)
        return;
      bool isFrozen = frozen.contains(op.getWeight());
      auto getTime = [&](int64_t side) {
        return estimateTime(op, ranges, side, isFrozen);
      };
      int64_t side = getTime(4) < getTime(2) ? 4 : 2;
      if (getTime(side) < kMargin * getTime(1))
        rewrite(op, side, isFrozen);
    });
    for (Block &block : program.getBody())
      eraseDeadOps(block);
  }
};
} // namespace
