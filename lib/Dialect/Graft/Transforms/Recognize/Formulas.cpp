//===- Formulas.cpp - Spelled-out activations and normalizations ----------===//

#include "Recognizers.h"
#include "graft/Dialect/Graft/IR/Signature.h"
#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace graft;
using Kind = BinaryKind;

std::optional<double> graft::getSplat(Value tensor) {
  while (isa_and_present<BroadcastOp, ReshapeOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  auto full = tensor.getDefiningOp<FullOp>();
  if (auto real = full ? dyn_cast<FloatAttr>(full.getValue()) : FloatAttr())
    return real.getValueAsDouble();
  auto whole = full ? dyn_cast<IntegerAttr>(full.getValue()) : IntegerAttr();
  if (!whole)
    return std::nullopt;
  return whole.getValue().roundToDouble(!whole.getType().isInteger(1));
}

/// Models write their constants to as few as seven digits.
static bool isNear(double value, double wanted) {
  return std::abs(value - wanted) <= 2e-7 * std::abs(wanted);
}

static BinaryOp getBinary(Value value, Kind kind) {
  auto op = value.getDefiningOp<BinaryOp>();
  return op && op.getKind() == kind && !op->hasAttr(attr::kClaim) ? op
                                                                  : BinaryOp();
}

/// The operand of a unary op whose result has no other use, or null.
static Value getInput(Value value, UnaryKind kind) {
  auto op = value ? value.getDefiningOp<UnaryOp>() : UnaryOp();
  return op && op.getKind() == kind && op->hasOneUse() &&
                 !op->hasAttr(attr::kClaim)
             ? op.getInput()
             : Value();
}

/// Splits `x + number`, in either order.
static std::pair<Value, double> splitSum(Value value) {
  if (BinaryOp sum = value ? getBinary(value, Kind::Add) : BinaryOp())
    for (unsigned side : {0, 1})
      if (std::optional<double> number = getSplat(sum.getOperand(side)))
        return {sum.getOperand(1 - side), *number};
  return {};
}

static Value getAddendOfOne(Value value) {
  auto [addend, number] = splitSum(value);
  return number == 1 && value.hasOneUse() ? addend : Value();
}

namespace {
/// A number times factors over divisors, each of which something else may use.
struct Product {
  explicit Product(BinaryOp root) { collect(root, true); }

  void collect(Value value, bool isRoot = false) {
    BinaryOp product = getBinary(value, Kind::Mul),
             quotient = getBinary(value, Kind::Div);
    if (std::optional<double> number = getSplat(value)) {
      coefficient *= *number;
    } else if (!(product || quotient) || !(isRoot || value.hasOneUse())) {
      factors.push_back(value);
    } else if (product) {
      collect(product.getLhs());
      collect(product.getRhs());
    } else {
      collect(quotient.getLhs());
      if (std::optional<double> divisor = getSplat(quotient.getRhs()))
        coefficient /= *divisor;
      else
        divisors.push_back(quotient.getRhs());
    }
  }

  double coefficient = 1;
  SmallVector<Value> factors, divisors;
};
} // namespace

/// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

static std::optional<Cubic> getCubic(Value value, Value x, unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 6;
  if (!value || depth > kMaxDepth)
    return std::nullopt;
  if (value == x)
    return Cubic{0, 1};
  if (std::optional<double> number = getSplat(value))
    return Cubic{*number};
  auto op = value.getDefiningOp<BinaryOp>();
  if (!op ||
      !llvm::is_contained({Kind::Add, Kind::Mul, Kind::Div}, op.getKind()))
    return std::nullopt;
  std::optional<Cubic> lhs = getCubic(op.getLhs(), x, depth + 1);
  std::optional<Cubic> rhs = getCubic(op.getRhs(), x, depth + 1);
  if (!lhs || !rhs || (op.getKind() == Kind::Div && !getSplat(op.getRhs())))
    return std::nullopt;
  if (op.getKind() == Kind::Div)
    rhs = Cubic{1 / rhs->front()};
  Cubic result{};
  for (auto [left, first] : llvm::enumerate(*lhs)) {
    if (op.getKind() == Kind::Add) {
      result[left] = first + (*rhs)[left];
      continue;
    }
    for (auto [right, second] : llvm::enumerate(*rhs)) {
      if (left + right < result.size())
        result[left + right] += first * second;
      else if (first * second != 0)
        return std::nullopt;
    }
  }
  return result;
}

static bool isCubic(Value value, Value x, const Cubic &wanted) {
  std::optional<Cubic> found = getCubic(value, x);
  return found && llvm::equal(*found, wanted, isNear);
}

static std::optional<UnaryKind> findActivation(const Product &product, Value x,
                                               Value gate) {
  if (!product.divisors.empty()) {
    Value negated = getInput(getAddendOfOne(gate), UnaryKind::Exp);
    if (product.coefficient == 1 && getInput(negated, UnaryKind::Neg) == x)
      return UnaryKind::Silu;
    return std::nullopt;
  }
  if (product.coefficient == 1 && getInput(gate, UnaryKind::Sigmoid) == x)
    return UnaryKind::Silu;
  Value curve = product.coefficient == 0.5 ? getAddendOfOne(gate) : Value();
  if (isCubic(getInput(curve, UnaryKind::Erf), x,
              {0, llvm::numbers::inv_sqrt2}))
    return UnaryKind::Gelu;
  double slope = std::sqrt(2 / llvm::numbers::pi);
  if (isCubic(getInput(curve, UnaryKind::Tanh), x,
              {0, slope, 0, slope * 0.044715}))
    return UnaryKind::GeluTanh;
  return std::nullopt;
}

/// The epsilon, if `scale` is the root of the mean square of each row of `x`
/// plus that, or with `root` an `rsqrt` its reciprocal.
static std::optional<double> findEpsilon(Value scale, Value x, UnaryKind root) {
  auto spread = scale.getDefiningOp<BroadcastOp>();
  Shape shape = getShape(x);
  if (!spread || shape.empty())
    return std::nullopt;
  IndexExpr width = std::exchange(shape.back(), 1);
  auto [mean, epsilon] = splitSum(getInput(spread.getInput(), root));
  BinaryOp quotient =
      mean && getShape(mean) == shape ? getBinary(mean, Kind::Div) : BinaryOp();
  auto kept =
      quotient ? quotient.getLhs().getDefiningOp<ReshapeOp>() : ReshapeOp();
  auto sum = kept ? kept.getInput().getDefiningOp<ReduceOp>() : ReduceOp();
  if (!sum || sum.getKind() != Kind::Add ||
      sum.getDims() != ArrayRef(getRank(x) - 1) || !width.getConstant() ||
      getSplat(quotient.getRhs()) != width.getConstant() ||
      !isCubic(sum.getInput(), x, {0, 0, 1}))
    return std::nullopt;
  return epsilon;
}

/// The vector that `value` repeats for each row, or null.
static Value getWeight(Value value) {
  auto spread = value.getDefiningOp<BroadcastOp>();
  return spread && getShape(spread.getInput()) == Shape{getShape(value).back()}
             ? spread.getInput()
             : Value();
}

Value graft::recognizeFormula(BinaryOp op) {
  Type element = op.getType().getElementType();
  if (!(element.isF32() || element.isF64()) ||
      !(getBinary(op, Kind::Mul) || getBinary(op, Kind::Div)))
    return {};
  Product product(op);
  if (product.factors.size() + product.divisors.size() != 2)
    return {};
  TensorBuilder b(op);
  for (auto [position, x] : llvm::enumerate(product.factors)) {
    bool divides = !product.divisors.empty();
    Value other = divides ? product.divisors[0] : product.factors[1 - position];
    if (std::optional<UnaryKind> kind = findActivation(product, x, other))
      return b.unary(*kind, x);
    if (product.coefficient != 1)
      continue;
    if (auto epsilon =
            findEpsilon(other, x, divides ? UnaryKind::Sqrt : UnaryKind::Rsqrt))
      return RmsNormOp::create(b, x.getType(), x, Value(), APFloat(*epsilon));
    auto norm = x.getDefiningOp<RmsNormOp>();
    if (norm && !divides && !norm.getWeight() && norm->hasOneUse() &&
        !norm->hasAttr(attr::kClaim) && getWeight(other))
      return RmsNormOp::create(b, x.getType(), norm.getInput(),
                               getWeight(other), norm.getEpsilon());
  }
  return {};
}
