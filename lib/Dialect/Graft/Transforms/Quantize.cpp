//===- Quantize.cpp - Store the weights of chosen modules as int8 ---------===//

#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Dialect/Graft/IR/ModuleSelection.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"
#include "graft/Dialect/Graft/Transforms/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

namespace graft {
#define GEN_PASS_DEF_QUANTIZE
#include "graft/Dialect/Graft/Transforms/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

namespace {
/// A matrix with a row for each channel, and the scale of each row.
struct Quantized {
  Value integers, scales;
};

class Quantizer {
public:
  explicit Quantizer(func::FuncOp program) : program(program) {}

  /// Each gives the op's replacement, or null if it has no weight to quantize.
  Value rewrite(LinearOp op) {
    return multiply(op, op.getWeight(), /*channelDim=*/0, op.getBias());
  }
  Value rewrite(MatmulOp op) {
    return multiply(op, op.getRhs(), /*channelDim=*/1, nullptr);
  }
  Value rewrite(GatherOp op);

private:
  Quantized quantize(Value matrix, unsigned channelDim, Location location);
  Value multiply(Operation *op, Value weight, unsigned channelDim, Value bias);

  func::FuncOp program;
  DenseMap<std::pair<Value, unsigned>, Quantized> done;
};
} // namespace

Quantized Quantizer::quantize(Value matrix, unsigned channelDim,
                              Location location) {
  auto isFloatMatrix = [&] {
    auto type = cast<RankedTensorType>(matrix.getType());
    return type.getRank() == 2 && type.hasStaticShape() &&
           type.getNumElements() && isa<FloatType>(type.getElementType());
  };
  while (isFloatMatrix() && matrix.getDefiningOp()) {
    Operation *op = matrix.getDefiningOp();
    if (auto permute = dyn_cast<PermuteOp>(op))
      channelDim = permute.getOrder()[channelDim];
    else if (!isa<CastOp>(op))
      return {};
    matrix = op->getOperand(0);
  }
  if (!isFloatMatrix() || !isFrozenArgument(matrix))
    return {};
  Quantized &result = done[{matrix, channelDim}];
  if (result.integers)
    return result;
  program.setArgAttr(cast<BlockArgument>(matrix).getArgNumber(),
                     attr::kQuantized, UnitAttr::get(matrix.getContext()));

  TensorBuilder b(&program.front().front());
  b.setLoc(location);
  Formula rows(b, b.widen(channelDim ? b.transpose(matrix) : matrix));
  Formula peak(b,
               b.reduceKeeping(BinaryKind::Max, rows.apply(UnaryKind::Abs), 1));
  Formula scales(b, MaterializeOp::create(b, peak / 127.0));
  Formula steps = (rows / scales.where(scales > 0, 1)).apply(UnaryKind::Round);
  // NaN cannot be cast. Its row's scale is not finite, so neither is the
  // result.
  steps = steps.where(steps.apply(UnaryKind::Abs) <= 127, 1);
  return result = {MaterializeOp::create(b, steps.to(b.getI8Type())),
                   b.reshape(scales, getShape(scales).front())};
}

Value Quantizer::multiply(Operation *op, Value weight, unsigned channelDim,
                          Value bias) {
  auto [integers, scales] = quantize(weight, channelDim, op->getLoc());
  if (!integers)
    return {};
  TensorBuilder b(op);
  Shape shape = getShape(op->getOperand(0));
  IndexExpr depth = shape.pop_back_val();
  Value rows =
      b.widen(b.reshape(op->getOperand(0), {IndexExpr::product(shape), depth}));
  Type element = getElementTypeOrSelf(rows);
  Formula product(b, b.matmul(rows, b.convert(b.transpose(integers), element)));
  product = product * b.convert(scales, element);
  if (bias)
    product = product + b.widen(bias);
  return b.reshape(product.to(getElementTypeOrSelf(op->getResult(0))),
                   getShape(op->getResult(0)));
}

Value Quantizer::rewrite(GatherOp op) {
  // A buffer that is indexed is more likely a table of positions or masks.
  auto table = dyn_cast<BlockArgument>(op.getSource());
  if (!table || !isFrozenArgument(table) ||
      !isa<ParameterAttr>(getOrigin(program, table.getArgNumber())))
    return {};
  auto [integers, scales] = quantize(table, 0, op.getLoc());
  if (!integers)
    return {};
  TensorBuilder b(op);
  SmallVector<Value> indices = op.getIndices();
  Formula picked(b, b.gather(integers, indices, op.getWrap()));
  picked = picked.to(getElementTypeOrSelf(scales)) *
           b.gather(scales, indices.front(), op.getWrap());
  return picked.to(op.getType().getElementType());
}

/// A delegate would be given the widened weight, and keep it.
static void withholdFromDelegates(func::FuncOp program,
                                  const DenseSet<Operation *> &original) {
  Builder builder(program);
  NamedAttrList verdicts;
  for (DelegateAttr delegate : getDelegates(program))
    verdicts.set(delegate.getName(),
                 builder.getStringAttr("its weight is quantized"));
  if (verdicts.empty())
    return;
  program.walk([&](Operation *op) {
    if (!original.contains(op))
      op->setAttr(attr::kVerdicts, verdicts.getDictionary(op->getContext()));
  });
}

/// Gives the modules of the ops that now read int8 weights, one for each op.
static SmallVector<ModuleAttr>
quantize(func::FuncOp program, function_ref<bool(ModuleAttr)> isChosen) {
  DenseSet<Operation *> original;
  SmallVector<Operation *> chosen, replaced;
  program.walk([&](Operation *op) {
    original.insert(op);
    if (isChosen(getScope(op->getLoc())) && !op->hasAttr(attr::kClaim))
      chosen.push_back(op);
  });
  Quantizer quantizer(program);
  for (Operation *op : chosen)
    TypeSwitch<Operation *>(op).Case<LinearOp, MatmulOp, GatherOp>(
        [&](auto typed) {
          if (Value result = quantizer.rewrite(typed)) {
            typed.replaceAllUsesWith(result);
            replaced.push_back(op);
          }
        });
  withholdFromDelegates(program, original);
  SmallVector<ModuleAttr> scopes;
  for (Operation *op : replaced) {
    scopes.push_back(getScope(op->getLoc()));
    op->erase();
  }
  return scopes;
}

static bool hasQuantizedInput(func::FuncOp program) {
  return llvm::any_of(llvm::seq(program.getNumArguments()), [&](unsigned at) {
    return program.getArgAttr(at, attr::kQuantized);
  });
}

namespace {
struct Quantize : graft::impl::QuantizeBase<Quantize> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<func::FuncOp> programs = getPrograms(getOperation());
    if (programs.empty() || modules.empty())
      return;
    SmallVector<std::string> selectors;
    SmallVector<bool> isInt8;
    for (StringRef entry : modules) {
      auto [selector, scheme] = entry.rsplit('=');
      if (scheme != "int8" && scheme != "none") {
        emitError(programs.front().getLoc())
            << "expected SELECTOR=int8 or SELECTOR=none, not '" << entry << "'";
        return signalPassFailure();
      }
      selectors.push_back(selector.str());
      isInt8.push_back(scheme == "int8");
    }
    auto selection = ModuleSelection::get(programs, selectors);
    if (failed(selection))
      return signalPassFailure();
    const auto &choices = selection->getChoices();
    auto isChosen = [&](ModuleAttr module) {
      const auto *choice = choices.find(module);
      return choice != choices.end() && isInt8[choice->second.selector];
    };
    SmallVector<bool> isIdle = isInt8;
    for (func::FuncOp program : programs) {
      for (ModuleAttr scope : quantize(program, isChosen)) {
        ++numQuantized;
        isIdle[choices.find(scope)->second.selector] = false;
      }
    }
    // An earlier run has left no weight to take.
    if (llvm::any_of(programs, hasQuantizedInput) && isIdle == isInt8)
      return;
    for (auto [selector, idle] : llvm::zip(selectors, isIdle))
      if (idle)
        emitWarning(programs.front().getLoc())
            << "the selector \"" << selector << "\" quantizes nothing: it "
            << "governs no linear layer, product or embedding with a constant "
               "weight";
  }
};
} // namespace
