//===- LoopBuilder.cpp - Loops and indices in a kernel --------------------===//

#include "graft/Codegen/Emit/LoopBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace graft;
using Kind = IndexExpr::Kind;
using Values = LoopBuilder::Values;

unsigned graft::getLaneCount(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

IndexExpr LoopBuilder::bind(Value value, const IndexExpr &extent) {
  variables.emplace_back(value, getLaneCount(value));
  return IndexExpr::variable(variables.size() - 1, extent);
}

IndexExpr LoopBuilder::clamp(const IndexExpr &position,
                             const IndexExpr &extent) {
  if (position.isWithin(extent))
    return position;
  return bind(apply<arith::MinSIOp>({index(position), index(extent - 1)}),
              extent);
}

IndexExpr LoopBuilder::confine(const IndexExpr &position,
                               const IndexExpr &extent, Value &inside) {
  if (position.isWithin(extent))
    return position;
  Value unchecked = index(position);
  Value fits =
      arith::CmpIOp::create(*this, arith::CmpIPredicate::ult, unchecked,
                            splat(index(extent), getLaneCount(unchecked)));
  inside = both(inside, fits);
  return bind(apply<arith::SelectOp>({fits, unchecked, index(0)}), extent);
}

IndexExpr LoopBuilder::getLane(unsigned width) {
  auto [entry, isNew] = laneVariables.try_emplace(width, variables.size());
  if (isNew)
    variables.emplace_back(Value(), width);
  return IndexExpr::variable(entry->second, width);
}

unsigned LoopBuilder::getWidth(const IndexExpr &expr) const {
  unsigned width = 1;
  expr.contains([&](const IndexExpr::Atom &atom) {
    if (atom.kind == Kind::Variable)
      width = std::max(width, variables[atom.id].second);
    return false;
  });
  return width;
}

unsigned LoopBuilder::getIndexWidth(ArrayRef<IndexExpr> index) const {
  unsigned width = 1;
  for (const IndexExpr &position : index)
    width = std::max(width, getWidth(position));
  return width;
}

Value LoopBuilder::buildAtom(const IndexExpr::Atom &atom, Type type) {
  if (atom.kind == Kind::Symbol)
    return resize(symbols.at(atom.id), type);
  if (atom.kind == Kind::Variable) {
    auto [value, width] = variables[atom.id];
    if (!value)
      value = arith::ConstantOp::create(
          *this, getI32VectorAttr(llvm::to_vector(
                     llvm::seq<int32_t>(0, static_cast<int32_t>(width)))));
    return resize(value, type);
  }
  Value lhs = index(atom.lhs(), type), rhs = index(atom.rhs(), type);
  if (atom.kind == Kind::Min)
    return apply<arith::MinSIOp>({lhs, rhs});
  if (atom.kind == Kind::Max)
    return apply<arith::MaxSIOp>({lhs, rhs});
  // An empty tensor can make a divisor zero where the quotient is never used.
  if (!atom.rhs().getConstant())
    rhs = apply<arith::MaxSIOp>({rhs, index(1, type)});
  // A symbol outside any index may be a scalar argument, and so negative.
  bool isIndex = atom.lhs().contains([](const IndexExpr::Atom &inner) {
    return inner.kind == Kind::Variable;
  });
  if (isIndex && atom.lhs().isNonNegative())
    return atom.kind == Kind::Mod ? apply<arith::RemUIOp>({lhs, rhs})
                                  : apply<arith::DivUIOp>({lhs, rhs});
  Value quotient = apply<arith::FloorDivSIOp>({lhs, rhs});
  if (atom.kind == Kind::FloorDiv)
    return quotient;
  return apply<arith::SubIOp>({lhs, apply<arith::MulIOp>({quotient, rhs})});
}

Value LoopBuilder::index(const IndexExpr &expr, Type type) {
  if (!type)
    type = indexType;
  auto integer = [&](int64_t value) -> Value {
    APInt bits =
        APInt(64, value, true).sextOrTrunc(type.getIntOrFloatBitWidth());
    return arith::ConstantOp::create(*this, getIntegerAttr(type, bits));
  };
  // Uniform terms are summed first, so that they stay scalar.
  Value sums[2];
  for (const IndexExpr::Term &term : expr.getTerms()) {
    Value product = term.coefficient == 1 && !term.factors.empty()
                        ? Value()
                        : integer(term.coefficient);
    for (const IndexExpr::Atom &atom : term.factors) {
      Value factor = buildAtom(atom, type);
      product = product ? apply<arith::MulIOp>({product, factor}) : factor;
    }
    Value &sum = sums[getLaneCount(product) > 1];
    sum = sum ? apply<arith::AddIOp>({sum, product}) : product;
  }
  if (sums[0] && sums[1])
    return apply<arith::AddIOp>({sums[0], sums[1]});
  if (sums[0] || sums[1])
    return sums[0] ? sums[0] : sums[1];
  return integer(0);
}

Value LoopBuilder::isBelow(const IndexExpr &position, const IndexExpr &limit) {
  if (position.isWithin(limit))
    return {};
  IndexExpr compared = position;
  unsigned width = getWidth(position);
  IndexExpr first = position - getLane(width);
  if (getWidth(first) == 1 && (limit - first).isMultipleOf(width))
    compared = first;
  Value lhs = index(compared);
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::slt, lhs,
                               splat(index(limit), getLaneCount(lhs)));
}

Values LoopBuilder::loop(const IndexExpr &begin, const IndexExpr &end,
                         const IndexExpr &extent, ValueRange inits,
                         LoopBody body) {
  if (end == begin)
    return inits;
  if (end - begin == 1)
    return body(begin, inits);
  Value first = index(begin), last = index(end), step = index(1);
  auto op = scf::ForOp::create(*this, first, last, step, inits,
                               [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  scf::YieldOp::create(
      *this, body(bind(op.getInductionVar(), extent), op.getRegionIterArgs()));
  return op.getResults();
}

Values LoopBuilder::loopWhile(ValueRange inits,
                              function_ref<Value(ValueRange)> test,
                              function_ref<Values(ValueRange)> body) {
  auto op = scf::WhileOp::create(*this, inits.getTypes(), inits);
  InsertionGuard guard(*this);
  SmallVector<Location> locations(inits.size(), getLoc());
  Block *block = createBlock(&op.getBefore(), {}, inits.getTypes(), locations);
  scf::ConditionOp::create(*this, test(block->getArguments()),
                           block->getArguments());
  block = createBlock(&op.getAfter(), {}, inits.getTypes(), locations);
  scf::YieldOp::create(*this, body(block->getArguments()));
  return op.getResults();
}

void LoopBuilder::forEach(const IndexExpr &extent,
                          function_ref<void(const IndexExpr &)> body) {
  loop(extent, {}, [&](const IndexExpr &position, ValueRange) {
    body(position);
    return Values();
  });
}

Values LoopBuilder::when(Value condition, ValueRange otherwise,
                         function_ref<Values()> body) {
  if (!condition)
    return body();
  auto op = scf::IfOp::create(*this, otherwise.getTypes(), condition,
                              /*addThenBlock=*/true,
                              /*addElseBlock=*/!otherwise.empty());
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.thenBlock());
  scf::YieldOp::create(*this, body());
  if (!otherwise.empty()) {
    setInsertionPointToStart(op.elseBlock());
    scf::YieldOp::create(*this, otherwise);
  }
  return op.getResults();
}

void LoopBuilder::when(Value condition, function_ref<void()> body) {
  when(condition, {}, [&] {
    body();
    return Values();
  });
}

Value LoopBuilder::constant(Type element, double value, unsigned width) {
  element = getComputeType(element);
  TypedAttr number = isa<FloatType>(element)
                         ? TypedAttr(getFloatAttr(element, value))
                         : getIntegerAttr(element, static_cast<int64_t>(value));
  return splat(arith::ConstantOp::create(*this, number), width);
}

Value LoopBuilder::splat(Value value, unsigned width) {
  if (width == 1 || getLaneCount(value) > 1)
    return value;
  return vector::BroadcastOp::create(
      *this, VectorType::get(width, value.getType()), value);
}

Value LoopBuilder::apply(OperationName name, ValueRange operands, Type element,
                         ArrayRef<NamedAttribute> attributes) {
  unsigned width = 1;
  for (Value operand : operands)
    width = std::max(width, getLaneCount(operand));
  OperationState state(getLoc(), name);
  for (Value operand : operands)
    state.addOperands(splat(operand, width));
  state.addTypes(width > 1 ? VectorType::get(width, element) : element);
  state.addAttributes(attributes);
  return OpBuilder::create(state)->getResult(0);
}

Value LoopBuilder::resize(Value integer, Type element) {
  Type from = getElementTypeOrSelf(integer);
  if (from == element)
    return integer;
  return from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth()
             ? convert<arith::ExtSIOp>(integer, element)
             : convert<arith::TruncIOp>(integer, element);
}

Value LoopBuilder::shuffle(ValueRange sources, ArrayRef<int64_t> picks) {
  int64_t size = getLaneCount(sources.front()),
          width = static_cast<int64_t>(picks.size());
  Value result;
  for (auto [number, source] : llvm::enumerate(sources)) {
    SmallVector<int64_t> spread, blend;
    for (auto [lane, pick] : llvm::enumerate(picks)) {
      bool isOwn = pick / size == static_cast<int64_t>(number);
      spread.push_back(isOwn ? pick % size : vector::ShuffleOp::kPoisonIndex);
      blend.push_back(static_cast<int64_t>(lane) + (isOwn ? width : 0));
    }
    Value part = vector::ShuffleOp::create(*this, source, source, spread);
    result =
        result ? vector::ShuffleOp::create(*this, result, part, blend) : part;
  }
  return result;
}

Value LoopBuilder::both(Value lhs, Value rhs) {
  if (lhs && rhs)
    return apply<arith::AndIOp>({lhs, rhs});
  return lhs ? lhs : rhs;
}
