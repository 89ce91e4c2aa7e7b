//===- Structured.cpp - Any structured op, by its maps and its body -------===//
//
// A name adds nothing to those, so named ops and generics take the same way.
// Each scalar of the body becomes a tensor over the loops, and fusion later
// finds that none of them needs memory.
//
//===----------------------------------------------------------------------===//

#include "Importer.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace graft;
using namespace graft::importing;
using linalg::LinalgOp;

Value Importer::foldReshape(Value input, Sizes shape) {
  if (auto earlier = input.getDefiningOp<ReshapeOp>();
      earlier && ArrayRef(getShape(input)) != shape)
    input = earlier.getInput();
  return reshape(input, shape);
}

Value Importer::foldPermute(Value input, ArrayRef<int64_t> order) {
  auto earlier = input.getDefiningOp<PermuteOp>();
  if (!earlier || isIdentityPermutation(order))
    return permute(input, order);
  return permute(earlier.getInput(),
                 applyPermutation(earlier.getOrder(), order));
}

Shape Importer::getExtents(const Loops &loops) const {
  Shape shape;
  for (unsigned loop : loops)
    shape.push_back(extents[loop]);
  return shape;
}

Value Importer::arrange(const Labelled &input, ArrayRef<Loops> groups) {
  Shape from = getShape(input.tensor), to;
  SmallVector<int64_t> order;
  for (const Loops &group : groups) {
    to.push_back(1);
    for (unsigned loop : group) {
      order.push_back(llvm::find(input.loops, loop) - input.loops.begin());
      to.back() = to.back() * from[order.back()];
    }
  }
  return foldReshape(foldPermute(input.tensor, order), to);
}

static bool findExtents(Importer &b, LinalgOp op) {
  SmallVector<std::optional<IndexExpr>> found(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands())
    for (auto [dim, expr] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(expr)) {
        IndexExpr size = getShape(operand.get())[dim];
        std::optional<IndexExpr> &extent = found[loop.getPosition()];
        if (!b.unify(extent.value_or(size), size))
          return false;
        extent = size;
      }
  for (const std::optional<IndexExpr> &extent : found)
    b.extents.push_back(extent.value_or(0));
  return true;
}

static Formula evaluate(Importer &b, AffineExpr expr) {
  if (auto loop = dyn_cast<AffineDimExpr>(expr))
    return {b, b.count(loop.getPosition())};
  if (auto number = dyn_cast<AffineConstantExpr>(expr))
    return {b, b.size(number.getValue(), b.getI64Type())};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Formula lhs = evaluate(b, binary.getLHS()),
          rhs = evaluate(b, binary.getRHS());
  if (expr.getKind() == AffineExprKind::Add)
    return lhs + rhs;
  if (expr.getKind() == AffineExprKind::Mul)
    return lhs * rhs;
  if (expr.getKind() == AffineExprKind::CeilDiv)
    lhs = lhs + rhs - 1;
  Formula rest = (lhs % rhs + rhs) % rhs;
  return expr.getKind() == AffineExprKind::Mod ? rest : (lhs - rest) / rhs;
}

/// The loops that a map names, if it names each once at most, and its other
/// results are the zeros of dimensions of size one.
static std::optional<Loops> getPlainLoops(AffineMap map, Value tensor) {
  Loops loops;
  for (auto [expr, size] : llvm::zip(map.getResults(), getShape(tensor))) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    if (loop && !llvm::is_contained(loops, loop.getPosition()))
      loops.push_back(loop.getPosition());
    else if (expr != 0 || size != 1)
      return std::nullopt;
  }
  return loops;
}

/// An operand as a tensor that broadcasts to the loops.
static Value read(Importer &b, Value operand, AffineMap map) {
  if (!isa<TensorType>(operand.getType()))
    return b.lift(operand);
  std::optional<Loops> loops = getPlainLoops(map, operand);
  if (!loops)
    return b.gather(operand, llvm::map_to_vector(map.getResults(),
                                                 [&](AffineExpr expr) -> Value {
                                                   return evaluate(b, expr);
                                                 }));
  SmallVector<Loops> groups;
  for (unsigned loop : llvm::seq(map.getNumDims())) {
    if (llvm::is_contained(*loops, loop))
      groups.push_back({loop});
    else if (!groups.empty())
      groups.emplace_back();
  }
  return b.arrange({b.foldReshape(operand, b.getExtents(*loops)), *loops},
                   groups);
}

static std::optional<BinaryKind> getCombinerKind(Operation *op) {
  StringRef name = op->getName().getStringRef();
  if (op->getResult(0).getType().isInteger(1))
    return StringSwitch<std::optional<BinaryKind>>(name)
        .Cases({"arith.ori", "arith.maxui"}, BinaryKind::Max)
        .Cases({"arith.andi", "arith.minui", "arith.muli"}, BinaryKind::Min)
        .Default(std::nullopt);
  return StringSwitch<std::optional<BinaryKind>>(name)
      .Cases({"arith.addf", "arith.addi"}, BinaryKind::Add)
      .Cases({"arith.mulf", "arith.muli"}, BinaryKind::Mul)
      .Cases({"arith.maximumf", "arith.maxnumf", "arith.maxsi"},
             BinaryKind::Max)
      .Cases({"arith.minimumf", "arith.minnumf", "arith.minsi"},
             BinaryKind::Min)
      .Default(std::nullopt);
}

static Labelled reduce(Importer &b, LinalgOp op, Operation *combiner,
                       BinaryKind kind, Value term) {
  Loops parallel, reduced;
  op.getParallelDims(parallel);
  op.getReductionDims(reduced);
  auto dims = llvm::to_vector_of<int64_t>(reduced);
  Formula all(b, b.broadcast(term, b.extents));
  if (!isa<arith::MaxNumFOp, arith::MinNumFOp>(combiner))
    return {b.reduce(kind, all, dims), parallel};
  // These give NaN only if there is nothing else.
  Value isNumber = ~all.isNan();
  Value neutral =
      b.full({}, all.getElement(), getNeutralElement(kind, all.getElement()));
  Formula extreme(b, b.reduce(kind, all.where(isNumber, neutral), dims));
  return {
      extreme.where(b.reduce(BinaryKind::Max, isNumber, dims), std::nan("")),
      parallel};
}

static bool isNeutral(Value start, BinaryKind kind) {
  auto full = start.getDefiningOp<FullOp>();
  return full && full.getValue() ==
                     getNeutralElement(kind, getElementTypeOrSelf(start));
}

static Value importResult(Importer &b, LinalgOp op, OpOperand &init) {
  Value start = init.get();
  std::optional<Loops> written =
      getPlainLoops(op.getMatchingIndexingMap(&init), start);
  Loops parallel;
  op.getParallelDims(parallel);
  if (!written || !std::is_permutation(written->begin(), written->end(),
                                       parallel.begin(), parallel.end()))
    return b.refuse("its parallel loops do not write each element of a result "
                    "exactly once");
  auto write = [&](const Labelled &result) {
    auto groups = llvm::map_to_vector(
        *written, [](unsigned loop) { return Loops{loop}; });
    return b.foldReshape(b.arrange(result, groups), getShape(start));
  };
  Value yielded = op.getMatchingYieldValue(&init)->get();
  if (!op.getNumReductionLoops()) {
    Value all = b.lift(yielded);
    return all ? write({b.broadcast(all, b.extents), parallel}) : Value();
  }

  if (std::optional<Position> position = matchPosition(op, init))
    return importPosition(b, op, *position, start, write);
  Operation *combiner = yielded.getDefiningOp();
  Value running = op.getBlock()->getArgument(init.getOperandNumber());
  std::optional<BinaryKind> kind =
      combiner ? getCombinerKind(combiner) : std::nullopt;
  if (!kind || !llvm::is_contained(combiner->getOperands(), running))
    return b.refuse("it reduces with something other than a sum, a product, a "
                    "maximum or a minimum");
  Value term = combiner->getOperand(combiner->getOperand(0) == running);
  Value terms = b.lift(term);
  if (!terms)
    return {};
  std::optional<Labelled> whole;
  if (!isa<arith::MaxNumFOp, arith::MinNumFOp>(combiner)) {
    whole = findContraction(b, op, *kind, term);
    if (isNeutral(start, *kind))
      return write(whole ? *whole : reduce(b, op, combiner, *kind, terms));
  }
  Value result = write(whole ? *whole : reduce(b, op, combiner, *kind, terms));
  return b.liftOp(combiner, {result, start});
}

SmallVector<Value> importing::importStructured(Importer &b, LinalgOp op) {
  if (!findExtents(b, op))
    return {};
  for (auto [argument, operand] :
       llvm::zip(op.getBlock()->getArguments(), op->getOpOperands()))
    if (!argument.use_empty() &&
        (op.isDpsInput(&operand) || !op.getNumReductionLoops())) {
      Value tensor =
          read(b, operand.get(), op.getMatchingIndexingMap(&operand));
      b.lifted[argument] = tensor;
    }
  for (Operation &scalar : op.getBlock()->without_terminator()) {
    if (auto check = dyn_cast<cf::AssertOp>(scalar))
      b.check(check.getArg(), check.getMsg());
    else if (!isMemoryEffectFree(&scalar))
      b.refuse("its '" + scalar.getName().getStringRef() + "' has an effect");
  }
  SmallVector<Value> results;
  for (auto [result, init] :
       llvm::zip(op->getResults(), op.getDpsInitsMutable()))
    results.push_back(result.use_empty() ? Value() : importResult(b, op, init));
  return results;
}
