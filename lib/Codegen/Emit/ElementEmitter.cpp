//===- ElementEmitter.cpp - A kernel's tensors as functions of indices ----===//

#include "graft/Codegen/Emit/ElementEmitter.h"
#include "graft/Codegen/Fusion/OpRoles.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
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
  unsigned number = cast<BlockArgument>(argument).getArgNumber();
  return {pointers[number], getElementTypeOrSelf(argument), readOnly[number]};
}

std::optional<ElementEmitter::Place>
ElementEmitter::getPlace(const Source &source) {
  if (!isa<BlockArgument>(source.tensor))
    return std::nullopt;
  return Place{getMemory(source.tensor), source.getOffset()};
}

std::optional<ElementEmitter::Place> ElementEmitter::locate(Value tensor,
                                                            Index index) {
  return getPlace(findSource(tensor, index));
}

static bool isZeros(Value tensor) {
  auto fill = findSource(tensor, getAnyIndex(getShape(tensor)))
                  .tensor.getDefiningOp<linalg::GenericOp>();
  return fill &&
         matchPattern(fill.getBody()->back().getOperand(0), m_PosZeroFloat());
}

std::optional<ElementEmitter::Place>
ElementEmitter::locateInMargins(Value tensor, Index index, Value &inside) {
  Source source = findSource(tensor, index);
  auto concat = source.tensor.getDefiningOp<ConcatOp>();
  if (!concat)
    return getPlace(source);
  auto parts = concat.getInputs();
  auto middle = llvm::find_if_not(parts, isZeros);
  size_t dim = concat.getDim();
  if (middle == parts.end() || !std::all_of(middle + 1, parts.end(), isZeros) ||
      getWidth(source.index[dim]) > 1 ||
      !kernel.ranges.isAtMost(1, getShape(*middle)[dim]))
    return std::nullopt;
  Shape inner = getInputIndex(concat, source.index, middle - parts.begin());
  inner[dim] = confine(inner[dim], getShape(*middle)[dim], inside);
  return locateInMargins(*middle, inner, inside);
}

std::optional<ElementEmitter::Place>
ElementEmitter::locateLargest(Value tensor, Index index) {
  return getPlace(findLargestSource(tensor, index));
}

void ElementEmitter::remember(Value tensor, Index index,
                              const Element &element) {
  bool isUniform = getLaneCount(element.value) == 1;
  cache[tensor].push_back(
      {Shape(index), isUniform ? Value() : mask, getInsertionBlock(), element});
}

ElementEmitter::Element ElementEmitter::evaluate(Value tensor, Index index) {
  if (tensor == epilogueSource)
    return {epilogueElement};
  for (const Cached &cached : llvm::reverse(cache[tensor]))
    if (ArrayRef(cached.index) == index &&
        (!cached.mask || cached.mask == mask) &&
        cached.block->getParent()->isAncestor(getInsertionBlock()->getParent()))
      return cached.element;
  // A profiler then shows each op's own source line. A view has no code.
  Location outer = getLoc();
  if (Operation *op = tensor.getDefiningOp(); op && !isa<ViewOpInterface>(op))
    setLoc(op->getLoc());
  Element element = compute(tensor, index);
  setLoc(outer);
  remember(tensor, index, element);
  return element;
}

ElementEmitter::Element ElementEmitter::compute(Value tensor, Index index) {
  if (auto found = substitutes.find(tensor); found != substitutes.end())
    return {found->second(index)};
  Operation *op = tensor.getDefiningOp();
  if (!op)
    return {load(getMemory(tensor), Source{tensor, Shape(index)}.getOffset())};
  if (auto concat = dyn_cast<ConcatOp>(op))
    return {evaluateConcat(concat, index)};
  if (auto pool = dyn_cast<PoolOp>(op))
    return {evaluatePool(pool, index)};
  if (auto convolution = dyn_cast<ChannelsLastConvolutionOp>(op))
    return {evaluateConvolution(convolution, index)};
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic)
    return evaluate(op->getOperand(0), getInputIndex(op, index));
  if (generic.getNumReductionLoops())
    return {evaluateReduction(op, index)};
  return evaluateBody(op, index,
                      generic.getBody()->getTerminator()->getOperand(0));
}

Value ElementEmitter::evaluateConcat(ConcatOp concat, Index index) {
  IndexExpr low = index[concat.getDim()], high = low, start;
  if (stretch && (low - stretch->position).getConstant()) {
    low = low - stretch->position + stretch->begin;
    high = low + (stretch->end - stretch->begin - 1);
  }
  Shape starts;
  unsigned first = 0;
  for (Value input : concat.getInputs()) {
    if (!starts.empty() && high.isWithin(start))
      break;
    if ((low - start).isNonNegative()) {
      first += starts.size();
      starts.clear();
    }
    starts.push_back(start);
    start = start + getShape(input)[concat.getDim()];
  }
  return evaluateParts(concat, index, first, starts);
}

Value ElementEmitter::evaluateParts(ConcatOp concat, Index index,
                                    unsigned first,
                                    ArrayRef<IndexExpr> starts) {
  if (starts.size() == 1)
    return read(concat.getInputs()[first], getInputIndex(concat, index, first));
  unsigned half = starts.size() / 2;
  auto evaluateHead = [&] {
    return evaluateParts(concat, index, first, starts.take_front(half));
  };
  Value inside = isBelow(index[concat.getDim()], starts[half]);
  if (!inside)
    return evaluateHead();
  unsigned width = getIndexWidth(index);
  Value zeros = constant(concat.getType().getElementType(), 0, width);
  Value outside = apply<arith::XOrIOp>({inside, constant(getI1Type(), 1)});
  auto evaluateIf = [&](Value condition, Value otherwise,
                        function_ref<Value()> part) {
    llvm::SaveAndRestore restore(mask);
    llvm::SaveAndRestore conditional(isConditional, true);
    if (getLaneCount(condition) > 1) {
      mask = both(mask, condition);
      condition =
          vector::ReductionOp::create(*this, vector::CombiningKind::OR, mask);
    }
    return when(condition, otherwise,
                [&] { return Values{splat(part(), width)}; })[0];
  };
  Value head = evaluateIf(inside, zeros, evaluateHead);
  Value rest = evaluateIf(outside, head, [&] {
    return evaluateParts(concat, index, first + half, starts.drop_front(half));
  });
  return getLaneCount(inside) == 1
             ? rest
             : apply<arith::SelectOp>({inside, head, rest});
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

void ElementEmitter::reduceWith(Role role, Index known, Reducer function) {
  reducerIndex = Shape(known);
  reducer = std::move(function);
  reducedRole = role;
  reducerBlock = getInsertionBlock();
}

Value ElementEmitter::evaluateReduction(Operation *reduction, Index index) {
  auto isUnknown = [&](const IndexExpr &position) {
    return position.contains([&](const IndexExpr::Atom &atom) {
      return atom.kind == IndexExpr::Kind::Variable &&
             !Source{{}, reducerIndex}.dependsOnVariable(atom.id);
    });
  };
  // Ahead of a condition, the index might be out of range.
  if (reducer && !isConditional && getRole(reduction) == reducedRole &&
      llvm::none_of(index, isUnknown)) {
    InsertionGuard guard(*this);
    // The reduction has a loop of its own, though its lanes are the same.
    llvm::SaveAndRestore allLanes(mask, Value());
    llvm::SaveAndRestore<std::optional<Stretch>> anywhere(stretch, {});
    if (getInsertionBlock() != reducerBlock)
      setInsertionPoint(reducerBlock->findAncestorOpInBlock(
          *getInsertionBlock()->getParentOp()));
    Value result = reducer(reduction, index);
    remember(reduction->getResult(0), index, {result});
    return result;
  }
  return reduceSteps(
      reduction, getReducedExtent(reduction), getIndexWidth(index),
      [&](const IndexExpr &step, Value running) {
        return combine(reduction, running, getTerm(reduction, index, step));
      });
}
