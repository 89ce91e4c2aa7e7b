//===- AtenCall.cpp - What a legalization rule sees -----------------------===//

#include "AtenCall.h"
#include "Masks.h"

using namespace mlir;
using namespace graft;

void AtenRules::add(StringRef names, const AtenRule &rule) {
  for (StringRef name : llvm::split(names, ' '))
    try_emplace(("aten." + name + (name.contains('.') ? "" : ".default")).str(),
                rule);
}

Value AtenCall::decline(const Twine &reason) {
  if (!isDeclined())
    declineReason = reason.str();
  return {};
}

void AtenCall::reject(StringRef name, StringRef expected) {
  decline("'" + name + "' is not " + expected);
}

Attribute AtenCall::lookup(StringRef name) const {
  for (auto [candidate, value] : llvm::zip(op.getNames(), op.getValues()))
    if (cast<StringAttr>(candidate) == name)
      return isa<UnitAttr>(value) ? Attribute() : value;
  return {};
}

Value AtenCall::getOperand(Attribute argument) const {
  auto operand = dyn_cast_if_present<OperandAttr>(argument);
  return operand ? op.getInputs()[operand.getPosition()] : Value();
}

Value AtenCall::getTensor(Attribute argument) const {
  Value value = getOperand(argument);
  return value && isa<TensorType>(value.getType()) ? value : Value();
}

std::optional<IndexExpr> graft::getKnownSize(Value value) {
  if (auto size = value.getDefiningOp<SizeOp>())
    return size.getValue().getValue();
  auto input = dyn_cast<BlockArgument>(value);
  auto function = dyn_cast<func::FuncOp>(value.getParentBlock()->getParentOp());
  if (input && function && input.getOwner()->isEntryBlock())
    if (auto size = function.getArgAttrOfType<SizeAttr>(input.getArgNumber(),
                                                        attr::kValue))
      return size.getValue();
  return std::nullopt;
}

std::optional<IndexExpr> AtenCall::getInteger(Attribute argument) const {
  if (auto literal = dyn_cast_if_present<IntegerAttr>(argument))
    return literal.getValue().sextOrTrunc(64).getSExtValue();
  Value value = getOperand(argument);
  return value ? getKnownSize(value) : std::nullopt;
}

bool AtenCall::isReal(StringRef name) const {
  Value value = getOperand(lookup(name));
  return value ? isa_and_present<FloatType>(getPythonScalarType(value))
               : isa_and_present<FloatAttr>(lookup(name));
}

bool AtenCall::has(StringRef name) const { return lookup(name) != nullptr; }

bool AtenCall::isLiteral(StringRef name) const {
  return isa_and_present<IntegerAttr, FloatAttr>(lookup(name));
}

bool AtenCall::isTensor(StringRef name) const {
  return getTensor(lookup(name)) != nullptr;
}

static Type getSignedType(Type element) {
  if (!element.isUnsignedInteger())
    return element;
  return IntegerType::get(element.getContext(),
                          element.getIntOrFloatBitWidth() < 32 ? 32 : 64);
}

Value AtenCall::makeSigned(Value tensor) {
  return tensor ? convert(tensor, getSignedType(getElementTypeOrSelf(tensor)))
                : tensor;
}

Formula AtenCall::tensor(StringRef name, int64_t leastRank) {
  Value value = getTensor(lookup(name));
  if (value && getRank(value) >= leastRank)
    return of(makeSigned(value));
  reject(name, leastRank ? "a tensor of rank " + std::to_string(leastRank) +
                               " or more"
                         : "a tensor");
  return of(full(Shape(leastRank, IndexExpr(1)), getF32Type(), 0.0));
}

SmallVector<Value> AtenCall::tensors(StringRef name) {
  auto list = dyn_cast_if_present<ArrayAttr>(lookup(name));
  if (list && !list.empty() && llvm::all_of(list, [&](Attribute element) {
        return isa<UnitAttr>(element) || getTensor(element);
      }))
    return llvm::map_to_vector(list, [&](Attribute element) {
      return makeSigned(getTensor(element));
    });
  reject(name, "a list of tensors");
  return {};
}

Formula AtenCall::operand(StringRef name, Type element) {
  Attribute argument = lookup(name);
  if (Value value = getTensor(argument))
    return of(convert(makeSigned(value), element));
  if (isa_and_present<IntegerAttr, FloatAttr>(argument))
    return of(full({}, element, argument));
  if (std::optional<IndexExpr> value = getInteger(argument))
    return of(size(*value, element));
  if (Value value = getOperand(argument); value && getPythonScalarType(value))
    return buildPythonScalar(*this, value).to(element);
  reject(name, "a tensor or a real number");
  return of(full({}, element, 0.0));
}

Formula AtenCall::computed(StringRef name) {
  Type element = getResultElement();
  Formula value =
      operand(name, isTensor(name) ? element : getComputeType(element));
  Value given = getTensor(lookup(name));
  Type traced = isDeclined() ? element : getElementTypeOrSelf(op.getType(0));
  if (traced != element && (!given || getElementTypeOrSelf(given) != traced))
    value = value.to(traced).to(element);
  return of(widen(value));
}

Formula AtenCall::indices(Value tensor) {
  if (isMask(*this, tensor))
    decline("it indexes with a mask");
  return of(convert(tensor, getI64Type()));
}

IndexExpr AtenCall::integer(StringRef name, int64_t otherwise) {
  if (std::optional<IndexExpr> value = getInteger(lookup(name)))
    return *value;
  if (has(name))
    reject(name, "an integer");
  return otherwise;
}

Shape AtenCall::integers(StringRef name) {
  auto list = dyn_cast_if_present<ArrayAttr>(lookup(name));
  if (!list)
    return has(name) ? Shape{integer(name)} : Shape();
  Shape values;
  for (Attribute element : list) {
    std::optional<IndexExpr> value = getInteger(element);
    if (!value)
      reject(name, "a list of integers");
    values.push_back(value.value_or(0));
  }
  return values;
}

SmallVector<int64_t> AtenCall::constants(StringRef name, int64_t count,
                                         ArrayRef<int64_t> otherwise) {
  SmallVector<int64_t> list;
  for (const IndexExpr &value : integers(name)) {
    if (value.getConstant().value_or(-1) < 0)
      reject(name, "a list of constants that are not negative");
    list.push_back(std::max<int64_t>(value.getConstant().value_or(0), 0));
  }
  if (list.empty())
    llvm::append_range(list, otherwise);
  if (list.size() != 1 && static_cast<int64_t>(list.size()) != count)
    reject(name, "a list with an entry for each dimension");
  list.resize(count, list.empty() ? 1 : int64_t{list.front()});
  return list;
}

int64_t AtenCall::constant(StringRef name, int64_t otherwise) {
  std::optional<int64_t> value = integer(name, otherwise).getConstant();
  if (!value)
    reject(name, "a constant");
  return value.value_or(otherwise);
}

double AtenCall::number(StringRef name, double otherwise) {
  Attribute argument = lookup(name);
  if (auto real = dyn_cast_if_present<FloatAttr>(argument))
    return real.getValueAsDouble();
  if (auto truth = dyn_cast_if_present<BoolAttr>(argument))
    return truth.getValue();
  return argument ? static_cast<double>(constant(name)) : otherwise;
}

StringRef AtenCall::string(StringRef name) {
  if (auto text = dyn_cast_if_present<StringAttr>(lookup(name)))
    return text;
  if (has(name))
    reject(name, "a string");
  return "";
}

int64_t AtenCall::normalizeDim(StringRef name, const IndexExpr &dim,
                               int64_t rank) {
  // PyTorch lets a tensor of rank zero pass for one of rank one.
  rank = std::max<int64_t>(rank, 1);
  std::optional<int64_t> value = dim.getConstant();
  if (value && *value >= -rank && *value < rank)
    return (*value + rank) % rank;
  reject(name, "a dimension of the tensor");
  return 0;
}

int64_t AtenCall::dim(StringRef name, int64_t rank) {
  return normalizeDim(name, integer(name), rank);
}

SmallVector<int64_t> AtenCall::dims(StringRef name, int64_t rank) {
  SmallVector<int64_t> result;
  for (const IndexExpr &value : integers(name)) {
    int64_t dim = normalizeDim(name, value, rank);
    if (llvm::is_contained(result, dim))
      reject(name, "a list of different dimensions");
    else if (rank)
      result.push_back(dim);
  }
  return result;
}

IndexExpr AtenCall::wrap(const IndexExpr &position, const IndexExpr &extent) {
  if (ranges.isAtMost(0, position))
    return position;
  if (ranges.isAtMost(position, -1))
    return position + extent;
  return position +
         extent * IndexExpr::min(IndexExpr::max(position * -1, 0), 1);
}

Type AtenCall::promote(StringRef lhs, StringRef rhs) {
  // A higher category always wins. Within one, ranked tensors come before
  // those of rank zero, which come before numbers.
  struct Candidate {
    int category, tier;
    Type type;
  };
  auto describe = [&](StringRef name) {
    Value value = getTensor(lookup(name));
    Type type = value          ? getElementTypeOrSelf(value)
                : isReal(name) ? getF32Type()
                : isa_and_present<BoolAttr>(lookup(name)) ? Type(getI1Type())
                                                          : getI64Type();
    int category = isa<FloatType>(type) ? 2 : !type.isInteger(1);
    if (type.isUnsignedInteger())
      type = getI64Type();
    return Candidate{category, value ? 1 + (getRank(value) > 0) : 0, type};
  };
  auto order = [](const Candidate &candidate) {
    return std::tuple(candidate.category, candidate.tier,
                      candidate.type.getIntOrFloatBitWidth());
  };
  Candidate left = describe(lhs), right = describe(rhs);
  if (order(left) == order(right) && left.type != right.type)
    return getF32Type();
  return order(left) < order(right) ? right.type : left.type;
}

bool AtenCall::isResultUsed(unsigned result) {
  return result < getNumResults() && !op.getResult(result).use_empty();
}

Shape AtenCall::getResultShape(unsigned result) {
  if (result < getNumResults() && isSizedTensor(op.getType(result)))
    return getShape(op.getType(result));
  decline("it does not give a tensor");
  return {};
}

Type AtenCall::getResultElement(unsigned result) {
  getResultShape(result);
  return isDeclined() ? getF32Type()
                      : getSignedType(getElementTypeOrSelf(op.getType(result)));
}

Value AtenCall::finish(Value value, unsigned result) {
  return reshape(convert(value, getResultElement(result)),
                 getResultShape(result));
}

void AtenCall::give(unsigned result, Value value) {
  laterResults.resize(std::max<size_t>(laterResults.size(), result));
  if (isResultUsed(result))
    laterResults[result - 1] = finish(value, result);
}

void AtenCall::expect(Value holds, StringRef message, StringRef raises) {
  holds = reduce(BinaryKind::Min, holds,
                 llvm::to_vector(llvm::seq(getRank(holds))));
  CheckOp::create(*this, holds, message,
                  raises.empty() ? StringAttr() : getStringAttr(raises));
}

void AtenCall::bindSize(const IndexExpr &size, Value count) {
  std::optional<unsigned> symbol = size.getSymbol();
  if (!symbol || !llvm::is_contained(unbound, *symbol))
    return expect(of(count) == size,
                  "a size that depends on data is not what the model requires");
  llvm::erase(unbound, *symbol);
  ReadSizeOp::create(*this, count, SizeAttr::get(getContext(), size));
}

static IndexExpr addSize(Operation *op) {
  constexpr int64_t kTypical = 64;
  return addSymbol(op->getParentOfType<func::FuncOp>(), 0, INT64_MAX, kTypical);
}

IndexExpr AtenCall::readSize(Value count) {
  IndexExpr size = addSize(op);
  ReadSizeOp::create(*this, count, SizeAttr::get(getContext(), size));
  return size;
}

AtenCall::Values AtenCall::repeat(const IndexExpr &count, const Values &inits,
                                  Round body) {
  if (count == 0)
    return inits;
  IndexExpr round = addSize(op);
  auto loop = ForOp::create(*this, ValueRange(inits).getTypes(),
                            SizeAttr::get(getContext(), round),
                            SizeAttr::get(getContext(), count), inits);
  InsertionGuard guard(*this);
  Block *block = createBlock(&loop.getRegion(), {}, loop.getResultTypes(),
                             SmallVector<Location>(inits.size(), getLoc()));
  YieldOp::create(*this, body(round, Values(block->getArguments())));
  return loop.getResults();
}

void AtenCall::giveZerosFrom(unsigned result) {
  for (; result < getNumResults(); ++result)
    if (isResultUsed(result))
      give(result, full(getResultShape(result), getResultElement(result), 0.0));
}
