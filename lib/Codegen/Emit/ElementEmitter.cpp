//===- ElementEmitter.cpp - A kernel's tensors as functions of indices ----===//

#include "graft/Codegen/Emit/ElementEmitter.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;

void ElementEmitter::setParameters(ValueRange parameters) {
  pointers = parameters.take_front(kernel.getNumPointers());
  for (auto [id, value] :
       llvm::zip_equal(kernel.symbols, parameters.drop_front(pointers.size())))
    setSymbol(id, value);
}

Memory ElementEmitter::getMemory(Value argument) {
  return {pointers[cast<BlockArgument>(argument).getArgNumber()],
          getElementTypeOrSelf(argument),
          !kernel.function->hasAttr(attr::kInPlace)};
}

static IndexExpr getOffset(const Kernel &kernel, Value argument,
                           ArrayRef<IndexExpr> index) {
  return linearize(
      index, getArgumentStrides(kernel.function,
                                cast<BlockArgument>(argument).getArgNumber()));
}

static bool isPlainView(Operation *op) {
  return getRole(op) == Role::View && !isa<ConcatOp>(op);
}

std::optional<ElementEmitter::Place> ElementEmitter::locate(Value tensor,
                                                            Index index) {
  Operation *op = tensor.getDefiningOp();
  if (!op)
    return Place{getMemory(tensor), getOffset(kernel, tensor, index)};
  if (isPlainView(op))
    return locate(op->getOperand(0), getInputIndex(op, index));
  return isWidening(op) ? locate(op->getOperand(0), index) : std::nullopt;
}

void ElementEmitter::forEachSource(Value tensor, Index index,
                                   function_ref<bool(Value, Index)> visit) {
  DenseMap<Value, SmallVector<Shape, 1>> seen;
  SmallVector<std::pair<Value, Shape>> pending{{tensor, Shape(index)}};
  while (!pending.empty()) {
    auto [value, position] = pending.pop_back_val();
    if (llvm::is_contained(seen[value], position))
      continue;
    seen[value].push_back(position);
    Operation *op = value.getDefiningOp();
    if (!visit(value, position) || !op)
      continue;
    if (isPlainView(op))
      pending.emplace_back(op->getOperand(0), getInputIndex(op, position));
    else if (isPointwise(op))
      for (Value input : getReadTensors(op))
        pending.emplace_back(input, position);
  }
}

void ElementEmitter::remember(Value tensor, Index index,
                              const Element &element) {
  bool isUniform = getLaneCount(element.value) == 1;
  cache[tensor].push_back(
      {Shape(index), isUniform ? Value() : mask, getInsertionBlock(), element});
}

ElementEmitter::Element ElementEmitter::evaluate(Value tensor, Index index) {
  if (dominantElement && tensor.getDefiningOp() == kernel.dominant)
    return {dominantElement};
  for (const Cached &cached : llvm::reverse(cache[tensor]))
    if (ArrayRef(cached.index) == index &&
        (!cached.mask || cached.mask == mask) &&
        cached.block->getParent()->isAncestor(getInsertionBlock()->getParent()))
      return cached.element;
  Element element = compute(tensor, index);
  remember(tensor, index, element);
  return element;
}

ElementEmitter::Element ElementEmitter::compute(Value tensor, Index index) {
  if (auto found = substitutes.find(tensor); found != substitutes.end())
    return {found->second(index)};
  Operation *op = tensor.getDefiningOp();
  if (!op)
    return {load(getMemory(tensor), getOffset(kernel, tensor, index))};
  if (auto concat = dyn_cast<ConcatOp>(op))
    return {evaluateConcat(concat, index, 0)};
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic)
    return evaluate(op->getOperand(0), getInputIndex(op, index));
  if (generic.getNumReductionLoops())
    return {evaluateReduction(op, index)};
  return evaluateBody(op, index,
                      generic.getBody()->getTerminator()->getOperand(0));
}

static unsigned getIndexWidth(const LoopBuilder &b, ArrayRef<IndexExpr> index) {
  unsigned width = 1;
  for (const IndexExpr &position : index)
    width = std::max(width, b.getWidth(position));
  return width;
}

Value ElementEmitter::evaluateConcat(ConcatOp concat, Index index,
                                     unsigned first) {
  Value input = concat.getInputs()[first];
  Shape inner = getInputIndex(concat, index, first);
  Value inside =
      first + 1 == concat.getInputs().size()
          ? Value()
          : isBelow(inner[concat.getDim()], getShape(input)[concat.getDim()]);
  if (!inside)
    return read(input, inner);
  unsigned width = getIndexWidth(*this, index);
  Value zeros = constant(concat.getType().getElementType(), 0, width);
  Value outside = apply<arith::XOrIOp>({inside, constant(getI1Type(), 1)});
  auto evaluateIf = [&](Value condition, function_ref<Value()> part) {
    llvm::SaveAndRestore restore(mask);
    if (getLaneCount(condition) > 1) {
      mask = both(mask, condition);
      condition =
          vector::ReductionOp::create(*this, vector::CombiningKind::OR, mask);
    }
    return when(condition, zeros,
                [&] { return Values{splat(part(), width)}; })[0];
  };
  Value head = evaluateIf(inside, [&] { return read(input, inner); });
  Value rest = evaluateIf(
      outside, [&] { return evaluateConcat(concat, index, first + 1); });
  return apply<arith::SelectOp>({inside, head, rest});
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

static Operation *getCombiner(Operation *reduction) {
  return reduction->getRegion(0).front().back().getOperand(0).getDefiningOp();
}

Value ElementEmitter::getNeutral(Operation *reduction, unsigned width) {
  auto fill = reduction->getOperands().back().getDefiningOp<linalg::FillOp>();
  return splat(clone(*fill.getInputs()[0].getDefiningOp())->getResult(0),
               width);
}

Value ElementEmitter::getTerm(Operation *reduction, Index index,
                              const IndexExpr &step) {
  Shape point(index);
  point.push_back(step);
  Value term =
      evaluateBody(reduction, point, getCombiner(reduction)->getOperand(1))
          .value;
  if (!mask || getWidth(step) == 1)
    return term;
  return apply<arith::SelectOp>({mask, term, getNeutral(reduction, 1)});
}

Value ElementEmitter::combine(Operation *reduction, Value lhs, Value rhs) {
  return apply(getCombiner(reduction)->getName(), {lhs, rhs},
               getElementTypeOrSelf(lhs));
}

Value ElementEmitter::combineLanes(Operation *reduction, Value lanes) {
  int64_t half = getLaneCount(lanes) / 2;
  if (!half)
    return lanes;
  auto take = [&](int64_t first) -> Value {
    if (half == 1)
      return vector::ExtractOp::create(*this, lanes, first);
    return vector::ShuffleOp::create(
        *this, lanes, lanes, llvm::to_vector(llvm::seq(first, first + half)));
  };
  Value low = take(0);
  return combineLanes(reduction, combine(reduction, low, take(half)));
}

Value ElementEmitter::reduceSteps(
    Operation *reduction, const IndexExpr &count, unsigned width,
    function_ref<Value(const IndexExpr &, Value)> add) {
  constexpr int64_t kBlockSteps = 128;
  auto run = [&](const IndexExpr &begin, const IndexExpr &end) {
    return loop(begin, end, count, getNeutral(reduction, width),
                [&](const IndexExpr &step, ValueRange running) {
                  return Values{add(step, running[0])};
                })[0];
  };
  Operation *combiner = getCombiner(reduction);
  if (!isa<arith::AddFOp>(combiner) ||
      !combiner->getResult(0).getType().isF32() ||
      kernel.ranges.isAtMost(count, 2 * kBlockSteps))
    return run(0, count);
  Value total =
      loop(count.ceilDiv(kBlockSteps), constant(getF64Type(), 0, width),
           [&](const IndexExpr &block, ValueRange before) {
             IndexExpr begin = block * kBlockSteps;
             Value sum = run(begin, IndexExpr::min(begin + kBlockSteps, count));
             return Values{apply<arith::AddFOp>(
                 {before[0], convert<arith::ExtFOp>(sum, getF64Type())})};
           })[0];
  return convert<arith::TruncFOp>(total, getF32Type());
}

void ElementEmitter::reduceWith(Role role, Reducer function) {
  reducer = std::move(function);
  reducedRole = role;
  reducerBlock = getInsertionBlock();
}

Value ElementEmitter::evaluateReduction(Operation *reduction, Index index) {
  if (reducer && getRole(reduction) == reducedRole) {
    InsertionGuard guard(*this);
    llvm::SaveAndRestore allLanes(mask, Value());
    if (getInsertionBlock() != reducerBlock)
      setInsertionPoint(reducerBlock->findAncestorOpInBlock(
          *getInsertionBlock()->getParentOp()));
    Value result = reducer(reduction, index);
    remember(reduction->getResult(0), index, {result});
    return result;
  }
  return reduceSteps(
      reduction, getReducedExtent(reduction), getIndexWidth(*this, index),
      [&](const IndexExpr &step, Value running) {
        return combine(reduction, running, getTerm(reduction, index, step));
      });
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

static Memory getResultMemory(const Kernel &kernel, ValueRange pointers) {
  return {pointers[kernel.function.getNumArguments()],
          getElementTypeOrSelf(kernel.result)};
}

void ElementEmitter::emitScatter(ScatterOp scatter, Index index) {
  Shape position;
  Value valid;
  for (auto [indices, size] :
       llvm::zip(scatter.getIndices(), getShape(scatter.getType()))) {
    Element checked =
        checkIndex(evaluate(indices, index), size, scatter.getWrap());
    position.push_back(checked.affine.value_or(Affine()).expr);
    valid = both(valid, checked.valid);
  }
  Value update =
      splat(read(scatter.getUpdates(), index), getIndexWidth(*this, index));
  llvm::SaveAndRestore restore(mask);
  if (valid && getLaneCount(valid) > 1)
    mask = both(mask, std::exchange(valid, Value()));
  when(valid, [&] {
    std::optional<BinaryKind> combiner = scatter.getCombiner();
    if (!combiner)
      storeResult(position, update);
    else if (kernel.isOrdered)
      storeResult(position,
                  buildBinary(*this, *combiner, loadResult(position), update));
    else
      accumulate(getResultMemory(kernel, pointers),
                 linearize(position, getResultStrides(kernel.function, 0)),
                 *combiner, update);
  });
}

void ElementEmitter::storeResult(Index index, Value value) {
  store(getResultMemory(kernel, pointers),
        linearize(index, getResultStrides(kernel.function, 0)), value);
}

Value ElementEmitter::loadResult(Index index) {
  return load(getResultMemory(kernel, pointers),
              linearize(index, getResultStrides(kernel.function, 0)));
}

Value ElementEmitter::precedes(ArgsortOp sort, Index row, Value first,
                               Value second) {
  auto getKey = [&](Value position) {
    Shape index(row);
    index.push_back(
        bind(resize(position, indexType), getShape(sort.getInput()).back()));
    return read(sort.getInput(), index);
  };
  auto isLess = [&](Value lhs, Value rhs) {
    Value less = buildCompare(*this, Predicate::Lt, lhs, rhs);
    Value isNumber = buildCompare(*this, Predicate::Eq, lhs, lhs);
    Value isNan = buildCompare(*this, Predicate::Ne, rhs, rhs);
    return apply<arith::OrIOp>({less, both(isNumber, isNan)});
  };
  Value low = getKey(first), high = getKey(second);
  if (sort.getDescending())
    std::swap(low, high);
  Value ahead = isLess(low, high), behind = isLess(high, low);
  Value differ = apply<arith::OrIOp>({ahead, behind});
  return apply<arith::SelectOp>(
      {differ, ahead, buildCompare(*this, Predicate::Lt, first, second)});
}

void ElementEmitter::emitResult(Index index) {
  if (auto scatter = dyn_cast_if_present<ScatterOp>(kernel.dominant))
    return emitScatter(scatter, index);
  storeResult(index, read(kernel.result, index));
}

/// Fusion lets every path from the dominant op pass through the same views.
static Shape getEpilogueIndex(const Kernel &kernel, ArrayRef<IndexExpr> index) {
  Shape position(index);
  for (Value value = kernel.dominant->getResult(0); value != kernel.result;) {
    Operation *user = *value.user_begin();
    position = getResultIndex(user, position);
    value = user->getResult(0);
  }
  return position;
}

void ElementEmitter::emitEpilogue(Index index, Value element) {
  llvm::SaveAndRestore restore(dominantElement, element);
  emitResult(getEpilogueIndex(kernel, index));
}

SmallVector<ElementEmitter::Place> ElementEmitter::locateEpilogue(Index index) {
  Shape position = getEpilogueIndex(kernel, index);
  SmallVector<Place> places{
      {getResultMemory(kernel, pointers),
       linearize(position, getResultStrides(kernel.function, 0))}};
  IndexExpr size = IndexExpr::product(getShape(kernel.result));
  forEachSource(kernel.result, position, [&](Value tensor, Index at) {
    if (isa<BlockArgument>(tensor) &&
        IndexExpr::product(getShape(tensor)) == size)
      places.push_back({getMemory(tensor), getOffset(kernel, tensor, at)});
    return tensor.getDefiningOp() != kernel.dominant;
  });
  return places;
}
