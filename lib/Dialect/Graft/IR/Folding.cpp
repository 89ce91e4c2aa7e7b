//===- Folding.cpp - Elementwise ops on constants -------------------------===//
//
// Only what is exact is folded, so a folded program gives the same bits.
//
//===----------------------------------------------------------------------===//

#include "Folding.h"
#include "graft/Dialect/Graft/IR/Delegation.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace graft;

TypedAttr graft::getSplatValue(Value tensor) {
  while (auto view = tensor.getDefiningOp<ViewOpInterface>())
    tensor = view->getOperand(0);
  auto full = tensor.getDefiningOp<FullOp>();
  return full ? dyn_cast<TypedAttr>(full.getValue()) : nullptr;
}

std::optional<bool> graft::getSplatTruth(Value tensor) {
  auto truth = dyn_cast_if_present<BoolAttr>(getSplatValue(tensor));
  return truth ? std::optional(truth.getValue()) : std::nullopt;
}

/// A delegate gets the ops that it has claimed as they are.
static bool isClaimed(Operation *op) { return op->hasAttr(attr::kClaim); }

/// Whether `x kind number` is `x`. A float's sum with +0 is not: -0 + 0 is +0.
static bool changesNothing(BinaryKind kind, Attribute number) {
  if (!number)
    return false;
  bool isZero = matchPattern(number, m_Zero());
  switch (kind) {
  case BinaryKind::Add:
    return isZero || matchPattern(number, m_NegZeroFloat());
  case BinaryKind::Sub:
    return isZero || matchPattern(number, m_PosZeroFloat());
  case BinaryKind::Mul:
  case BinaryKind::Div:
    return matchPattern(number, m_One()) || matchPattern(number, m_OneFloat());
  default:
    return false;
  }
}

OpFoldResult BinaryOp::fold(FoldAdaptor) {
  if (isClaimed(*this))
    return {};
  if (changesNothing(getKind(), getSplatValue(getRhs())))
    return getLhs();
  bool commutes = getKind() == BinaryKind::Add || getKind() == BinaryKind::Mul;
  return commutes && changesNothing(getKind(), getSplatValue(getLhs()))
             ? getRhs()
             : OpFoldResult();
}

OpFoldResult CastOp::fold(FoldAdaptor) {
  return getInput().getType() == getType() && !isClaimed(*this)
             ? getInput()
             : OpFoldResult();
}

OpFoldResult SelectOp::fold(FoldAdaptor) {
  std::optional<bool> truth = getSplatTruth(getCondition());
  if (!truth || isClaimed(*this))
    return {};
  return *truth ? getOnTrue() : getOnFalse();
}

OpFoldResult ComplexPartOp::fold(FoldAdaptor) {
  auto whole = getInput().getDefiningOp<ComplexOp>();
  return whole ? whole.getOperand(getImaginary()) : Value();
}

static Attribute compute(BinaryKind kind, FloatAttr lhs, FloatAttr rhs) {
  APFloat x = lhs.getValue(), y = rhs.getValue();
  switch (kind) {
  case BinaryKind::Add:
    return FloatAttr::get(lhs.getType(), x + y);
  case BinaryKind::Sub:
    return FloatAttr::get(lhs.getType(), x - y);
  case BinaryKind::Mul:
    return FloatAttr::get(lhs.getType(), x * y);
  case BinaryKind::Div:
    return FloatAttr::get(lhs.getType(), x / y);
  default:
    return {};
  }
}

static Attribute compute(BinaryKind kind, IntegerAttr lhs, IntegerAttr rhs) {
  APInt x = lhs.getValue(), y = rhs.getValue();
  switch (kind) {
  case BinaryKind::Add:
    return IntegerAttr::get(lhs.getType(), isa<BoolAttr>(lhs) ? x | y : x + y);
  case BinaryKind::Sub:
    return IntegerAttr::get(lhs.getType(), x - y);
  case BinaryKind::Mul:
    return IntegerAttr::get(lhs.getType(), x * y);
  case BinaryKind::And:
    return IntegerAttr::get(lhs.getType(), x & y);
  case BinaryKind::Or:
    return IntegerAttr::get(lhs.getType(), x | y);
  case BinaryKind::Xor:
    return IntegerAttr::get(lhs.getType(), x ^ y);
  default:
    return {};
  }
}

template <typename Number>
static bool holds(Predicate predicate, const Number &lhs, const Number &rhs) {
  switch (predicate) {
  case Predicate::Eq:
    return lhs == rhs;
  case Predicate::Ne:
    return lhs != rhs;
  case Predicate::Lt:
    return lhs < rhs;
  case Predicate::Le:
    return lhs <= rhs;
  case Predicate::Gt:
    return lhs > rhs;
  case Predicate::Ge:
    return lhs >= rhs;
  }
  llvm_unreachable("unknown predicate");
}

static LogicalResult replaceWithFull(Operation *op, Attribute value,
                                     PatternRewriter &rewriter) {
  if (!value || isClaimed(op))
    return failure();
  rewriter.replaceOpWithNewOp<FullOp>(op, op->getResult(0).getType(), value);
  return success();
}

LogicalResult UnaryOp::canonicalize(UnaryOp op, PatternRewriter &rewriter) {
  TypedAttr input = getSplatValue(op.getInput());
  Attribute value;
  if (auto real = dyn_cast_if_present<FloatAttr>(input);
      real && op.getKind() == UnaryKind::Neg)
    value = FloatAttr::get(real.getType(), -real.getValue());
  if (auto whole = dyn_cast_if_present<IntegerAttr>(input);
      whole && op.getKind() == UnaryKind::Not)
    value = IntegerAttr::get(whole.getType(), ~whole.getValue());
  return replaceWithFull(op, value, rewriter);
}

LogicalResult BinaryOp::canonicalize(BinaryOp op, PatternRewriter &rewriter) {
  TypedAttr lhs = getSplatValue(op.getLhs()), rhs = getSplatValue(op.getRhs());
  if (!lhs || !rhs)
    return failure();
  return replaceWithFull(
      op,
      isa<FloatAttr>(lhs)
          ? compute(op.getKind(), cast<FloatAttr>(lhs), cast<FloatAttr>(rhs))
          : compute(op.getKind(), cast<IntegerAttr>(lhs),
                    cast<IntegerAttr>(rhs)),
      rewriter);
}

LogicalResult CompareOp::canonicalize(CompareOp op, PatternRewriter &rewriter) {
  TypedAttr lhs = getSplatValue(op.getLhs()), rhs = getSplatValue(op.getRhs());
  if (!lhs || !rhs)
    return failure();
  auto getInteger = [](TypedAttr number) {
    APInt bits = cast<IntegerAttr>(number).getValue();
    return isa<BoolAttr>(number) ? int64_t{bits.isOne()} : bits.getSExtValue();
  };
  bool truth = isa<FloatAttr>(lhs)
                   ? holds(op.getPredicate(), cast<FloatAttr>(lhs).getValue(),
                           cast<FloatAttr>(rhs).getValue())
                   : holds(op.getPredicate(), getInteger(lhs), getInteger(rhs));
  return replaceWithFull(op, rewriter.getBoolAttr(truth), rewriter);
}
