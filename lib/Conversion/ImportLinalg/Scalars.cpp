//===- Scalars.cpp - Arithmetic on one element, done to whole tensors -----===//

#include "Importer.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace graft;
using namespace graft::importing;

Type importing::getHeldType(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isIndex() ? IntegerType::get(type.getContext(), 64) : element;
}

static std::optional<UnaryKind> getUnaryKind(Operation *op) {
  StringRef name = op->getName().stripDialect();
  return StringSwitch<std::optional<UnaryKind>>(name)
      .Cases({"absf", "absi"}, UnaryKind::Abs)
      .Case("negf", UnaryKind::Neg)
      .Case("roundeven", UnaryKind::Round)
      .Case("round", std::nullopt)
      .Default(symbolizeUnaryKind(name));
}

static std::optional<BinaryKind> getBinaryKind(Operation *op) {
  return StringSwitch<std::optional<BinaryKind>>(op->getName().stripDialect())
      .Cases({"addf", "addi"}, BinaryKind::Add)
      .Cases({"subf", "subi"}, BinaryKind::Sub)
      .Cases({"mulf", "muli"}, BinaryKind::Mul)
      .Cases({"divf", "divsi"}, BinaryKind::Div)
      .Cases({"remf", "remsi"}, BinaryKind::Rem)
      .Cases({"maximumf", "maxsi"}, BinaryKind::Max)
      .Cases({"minimumf", "minsi"}, BinaryKind::Min)
      .Cases({"powf", "ipowi"}, BinaryKind::Pow)
      .Case("andi", BinaryKind::And)
      .Case("ori", BinaryKind::Or)
      .Case("xori", BinaryKind::Xor)
      .Case("shli", BinaryKind::Shl)
      .Case("shrsi", BinaryKind::Shr)
      .Case("atan2", BinaryKind::Atan2)
      .Case("copysign", BinaryKind::Copysign)
      .Default(std::nullopt);
}

static std::optional<Predicate> getPredicate(Operation *op) {
  StringRef name;
  if (auto real = dyn_cast<arith::CmpFOp>(op))
    name = stringifyEnum(real.getPredicate());
  if (auto whole = dyn_cast<arith::CmpIOp>(op))
    name = stringifyEnum(whole.getPredicate());
  if (name == "une" || name == "one")
    return name == "une" ? std::optional(Predicate::Ne) : std::nullopt;
  return symbolizePredicate(name.ltrim("os"));
}

/// The typed op that means the same, or null. Typed ops take a true i1 as one,
/// where the signed ops of `arith` take it as minus one.
static Value buildTyped(Importer &b, Operation *op, ArrayRef<Value> x) {
  using namespace arith;
  Type type = getHeldType(op->getResult(0).getType());
  if (isa<arith::SelectOp>(op))
    return b.select(x[0], x[1], x[2]);
  if (getElementTypeOrSelf(x[0]).isInteger(1)) {
    if (isa<ExtUIOp, UIToFPOp, IndexCastUIOp>(op))
      return b.convert(x[0], type);
    if (isa<XOrIOp>(op) && matchPattern(op->getOperand(1), m_One()))
      return b.unary(UnaryKind::Not, x[0]);
    if (!isa<AndIOp, OrIOp, XOrIOp>(op))
      return {};
  }
  if (isa<ExtFOp, TruncFOp, ExtSIOp, TruncIOp, SIToFPOp, FPToSIOp, IndexCastOp>(
          op))
    return type.isInteger(1) ? Value() : b.convert(x[0], type);
  if (isa<math::FPowIOp>(op))
    return b.binary(BinaryKind::Pow, x[0], b.convert(x[1], type));
  if (isa<MaxNumFOp, MinNumFOp>(op)) {
    Formula lhs(b, x[0]), rhs(b, x[1]);
    Value keepsLhs = (isa<MaxNumFOp>(op) ? lhs > rhs : lhs < rhs) | rhs.isNan();
    return lhs.where(keepsLhs, rhs);
  }
  if (std::optional<Predicate> predicate = getPredicate(op))
    return b.compare(*predicate, x[0], x[1]);
  if (std::optional<UnaryKind> kind = getUnaryKind(op))
    return b.unary(*kind, x[0]);
  if (std::optional<BinaryKind> kind = getBinaryKind(op))
    return b.binary(*kind, x[0], x[1]);
  return {};
}

/// The emitters also take a generic that holds the scalar op itself.
static Value buildGeneric(Importer &b, Operation *op,
                          ArrayRef<Value> operands) {
  Shape shape = getBroadcastShape(operands);
  SmallVector<Value> inputs, dynamic;
  for (Value operand : operands)
    inputs.push_back(b.broadcast(operand, shape));
  for (const IndexExpr &size : shape)
    if (!size.getConstant())
      dynamic.push_back(arith::IndexCastOp::create(
          b, b.getIndexType(),
          SizeOp::create(b, SizeAttr::get(b.getContext(), size))));
  Type element = getHeldType(op->getResult(0).getType());
  Value empty =
      tensor::EmptyOp::create(b, getTensorType(shape, element), dynamic);
  auto buildBody = [&](OpBuilder &nested, Location location, ValueRange args) {
    Operation *copy = nested.clone(*op);
    copy->setOperands(args.drop_back());
    copy->getResult(0).setType(element);
    linalg::YieldOp::create(nested, location, copy->getResults());
  };
  SmallVector maps(inputs.size() + 1, b.getMultiDimIdentityMap(shape.size()));
  SmallVector iterators(shape.size(), utils::IteratorType::parallel);
  return linalg::GenericOp::create(b, empty.getType(), inputs, empty, maps,
                                   iterators, buildBody)
      .getResult(0);
}

Value Importer::liftOp(Operation *op, ArrayRef<Value> operands) {
  if (!isa_and_present<arith::ArithDialect, math::MathDialect>(
          op->getDialect()) ||
      op->getNumResults() != 1 || operands.empty())
    return refuse("Graft has no counterpart of '" +
                  op->getName().getStringRef() + "'");
  if (auto narrowing = dyn_cast<arith::TruncFOp>(op))
    if (std::optional<arith::RoundingMode> mode = narrowing.getRoundingmode();
        mode && *mode != arith::RoundingMode::to_nearest_even)
      return refuse("it rounds '" + stringifyEnum(*mode) +
                    "', and kernels round only to the nearest");
  if (isa<arith::IndexCastUIOp>(op)) {
    unsigned width = getElementTypeOrSelf(operands[0]).getIntOrFloatBitWidth();
    Formula wide(*this, convert(operands[0], getI64Type()));
    return convert(width < 64 ? wide & ((int64_t{1} << width) - 1) : wide,
                   getHeldType(op->getResult(0).getType()));
  }
  Value typed = buildTyped(*this, op, operands);
  return typed ? typed : buildGeneric(*this, op, operands);
}

Value Importer::count(unsigned loop) {
  Shape shape(extents.size() - loop, 1);
  shape[0] = extents[loop];
  return iota(shape, 0);
}

Value Importer::lift(Value scalar) {
  if (Value known = lifted.lookup(scalar))
    return known;
  Value tensor = reason.empty() ? computeLifted(scalar) : Value();
  return lifted[scalar] = tensor;
}

/// The value of a constant, or of an op of any dialect that folds to one.
static Attribute findNumber(Value scalar) {
  Operation *op = scalar.getDefiningOp();
  if (!op || op->getNumResults() != 1)
    return {};
  SmallVector<Attribute> operands;
  for (Value operand : op->getOperands())
    if (!matchPattern(operand, m_Constant(&operands.emplace_back())))
      return {};
  SmallVector<OpFoldResult> folded;
  if (failed(op->fold(operands, folded)) || folded.empty())
    return {};
  auto number = dyn_cast<Attribute>(folded[0]);
  return isa_and_present<IntegerAttr, FloatAttr>(number) ? number : nullptr;
}

Value Importer::computeLifted(Value scalar) {
  Type type = getHeldType(scalar.getType());
  if (!isElementType(type) || isa<ShapedType>(scalar.getType())) {
    std::string text;
    llvm::raw_string_ostream(text) << scalar.getType();
    return refuse("it computes on " + text);
  }
  if (Attribute number = findNumber(scalar))
    return full({}, type, number);
  if (std::optional<IndexExpr> known = findSize(scalar))
    return size(*known, type);
  Operation *op = scalar.getDefiningOp();
  if (!op)
    return refuse(
        getFunctionOfArgument(scalar)
            ? "it reads an argument that is neither a tensor nor an i64"
            : "a result depends on a running value other than through "
              "one sum, product, maximum or minimum");
  if (auto position = dyn_cast<linalg::IndexOp>(op))
    return count(position.getDim());
  auto extract = dyn_cast<tensor::ExtractOp>(op);
  SmallVector<Value> operands;
  for (Value operand : op->getOperands().drop_front(extract ? 1 : 0))
    if (!operands.emplace_back(lift(operand)))
      return {};
  if (!extract)
    return liftOp(op, operands);
  if (!isSizedTensor(extract.getTensor().getType()))
    return refuse("it reads a tensor whose sizes have no names");
  return operands.empty() ? extract.getTensor()
                          : gather(extract.getTensor(), operands);
}

bool Importer::check(Value condition, StringRef message) {
  if (auto test = condition.getDefiningOp<arith::CmpIOp>();
      test && test.getPredicate() == arith::CmpIPredicate::eq &&
      isa<func::FuncOp>(getInsertionBlock()->getParentOp()) &&
      extents.empty()) {
    std::optional<IndexExpr> lhs = findSize(test.getLhs());
    std::optional<IndexExpr> rhs = findSize(test.getRhs());
    if (lhs && rhs && unify(*lhs, *rhs))
      return true;
    reason.clear();
  }
  Value holds = lift(condition);
  if (!holds)
    return false;
  holds = reduce(BinaryKind::Min, holds,
                 llvm::to_vector(llvm::seq(getRank(holds))));
  CheckOp::create(*this, holds, message, StringAttr());
  return true;
}
