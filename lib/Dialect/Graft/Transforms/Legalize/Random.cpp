//===- Random.cpp - Rules for drawing random numbers ----------------------===//

#include "Draws.h"

using namespace mlir;
using namespace graft;
using Binary = BinaryKind;
using Unary = UnaryKind;

/// `count` of the bits, from `first` on.
static Formula takeBits(const Formula &bits, int64_t first, int64_t count) {
  return bits.apply(Binary::Shr, first) & (INT64_MAX >> (63 - count));
}

static int64_t getPrecision(Type real) {
  return cast<FloatType>(real).getFPMantissaWidth();
}

/// A multiple of 2^-count in [0, 1).
static Formula toFraction(const Formula &bits, int64_t first, int64_t count,
                          Type real) {
  Formula whole = takeBits(bits, first, count);
  // Few processors convert a vector of i64 to floats.
  if (count < 32)
    whole = whole.to(IntegerType::get(real.getContext(), 32));
  return whole.to(real) * std::ldexp(1.0, -static_cast<int>(count));
}

namespace {
/// Draws in the shape of the result, as floats of `real`.
struct Sampler {
  explicit Sampler(AtenCall &call) : call(call), shape(call.getResultShape()) {
    real = call.getResultElement().isF64() ? call.getF64Type()
                                           : Type(call.getF32Type());
  }

  Formula getBits() const { return call.draws->draw(call, shape); }
  Formula getUniform() const {
    return toFraction(getBits(), 0, getPrecision(real), real);
  }
  /// Strictly between zero and one.
  Formula getOpen(const Formula &bits) const {
    int64_t count = getPrecision(real) - 1;
    return toFraction(bits, 0, count, real) +
           std::ldexp(0.5, -static_cast<int>(count));
  }
  Formula getExponential() const {
    return -getOpen(getBits()).apply(Unary::Log);
  }
  /// By Box and Muller. Near zero a float resolves more bits than it has, which
  /// lengthens the tails.
  Formula getNormal() const {
    Formula bits = getBits();
    int count = real.isF64() ? 62 : 31;
    Formula level = toFraction(bits, 0, count, real) + std::ldexp(0.5, -count);
    Formula turn = real.isF64() ? getUniform() : toFraction(bits, 32, 24, real);
    return (level.apply(Unary::Log) * -2).apply(Unary::Sqrt) *
           (turn * (2 * llvm::numbers::pi)).apply(Unary::Cos);
  }
  Formula get(StringRef name, double otherwise) const {
    return call.has(name) ? call.operand(name, real)
                          : call.of(call.full({}, real, otherwise));
  }

  AtenCall &call;
  Shape shape;
  Type real;
};
} // namespace

static AtenRule drawing(Value (*build)(Sampler &)) {
  return [=](AtenCall &call) {
    if (!call.draws)
      return call.decline("the option 'random' leaves it to PyTorch");
    if (call.has("generator"))
      return call.decline("it has a generator of its own");
    Sampler sampler(call);
    Value drawn = call.isDeclined() ? Value() : build(sampler);
    return drawn ? call.finish(drawn) : drawn;
  };
}

/// Rounding to the result's type must not reach the upper end.
static Value drawUniform(Sampler &s) {
  Type element = s.call.getResultElement();
  if (!isa<FloatType>(element))
    return s.call.decline("it does not give floats");
  Formula unit = toFraction(s.getBits(), 0, getPrecision(element), s.real);
  if (!s.call.has("to"))
    return unit;
  Formula low = s.get("from", 0), high = s.get("to", 1);
  Formula drawn = (unit * (high - low) + low).to(element);
  return drawn.where(drawn != high.to(element), low.to(element));
}

static Formula drawNormal(Sampler &s) {
  if (s.call.isTensor("std"))
    s.call.expect(s.get("std", 1) >= 0,
                  "normal expects all elements of std >= 0.0");
  return s.getNormal() * s.get("std", 1) + s.get("mean", 0);
}

static Value drawBernoulli(Sampler &s) {
  StringRef name = s.call.has("p") ? "p" : "self";
  Formula chance = s.get(name, 0);
  if (s.call.isTensor(name))
    s.call.expect((chance >= 0) & (chance <= 1),
                  "bernoulli expects all probabilities to be in [0, 1]");
  return s.getUniform() < chance;
}

/// Philox gives each row two words, and a short hash of those and the column
/// decides. That is cheap enough to repeat for the gradient, even for each
/// score of an attention.
Formula graft::getKept(TensorBuilder &b, Value key, ArrayRef<IndexExpr> shape,
                       double rate) {
  constexpr int32_t kStep = -0x61c88647, kFirst = 0x21f0aaad,
                    kSecond = 0x735a2d97;
  if (rate <= 0 || rate >= 1)
    return {b, b.full(shape, b.getI1Type(), rate <= 0 ? 1.0 : 0.0)};
  Type i32 = b.getI32Type();
  Shape rows(shape.empty() ? Shape{1} : Shape(shape));
  Formula column(b, b.convert(b.iota(std::exchange(rows.back(), 1), 0), i32));
  Formula words = Formula(b, key).apply(
      Binary::Philox, b.reshape(b.iota(IndexExpr::product(rows), 0), rows));
  auto fold = [](const Formula &bits, int32_t shift) {
    return bits.apply(Binary::Xor, bits.apply(Binary::Shr, shift) &
                                       (INT32_MAX >> (shift - 1)));
  };
  Formula bits = fold(column * kStep + words.to(i32), 16) * kFirst;
  bits = (fold(bits, 15) + words.apply(Binary::Shr, 32).to(i32)) * kSecond;
  int64_t least = static_cast<int64_t>(std::ldexp(rate, 32)) + INT32_MIN;
  return {b, b.reshape(bits >= least, shape)};
}

Formula graft::getDropoutFactors(const Formula &kept, Type real, double rate) {
  return kept.to(real) * (rate < 1 ? 1 / (1 - rate) : 0.0);
}

std::pair<Formula, Formula> graft::dropOut(AtenCall &call, const Formula &input,
                                           double rate) {
  Formula kept =
      getKept(call, call.draws->draw(call, {}), getShape(input), rate);
  return {input * getDropoutFactors(kept, input.getElement(), rate), kept};
}

static Value drawDropout(Sampler &s) {
  AtenCall &call = s.call;
  double rate = call.number("train", 1) != 0 ? call.number("p", 0) : 0;
  auto [result, kept] = dropOut(call, s.get("input", 0), rate);
  call.give(1, kept);
  return result;
}

/// The remainder of 63 bits, whose bias is the range's share of 2^63.
static Value drawIntegers(Sampler &s) {
  AtenCall &call = s.call;
  StringRef end = call.has("high") ? "high" : "to";
  IndexExpr low = call.integer(call.has("low") ? "low" : "from");
  IndexExpr high = call.integer(end);
  if (!call.has(end) || (low != 0 && !(call.ranges.getMaximum(high) &&
                                       call.ranges.getMaximum(low * -1))))
    return call.decline("its range may be too wide");
  if (!call.ranges.isAtMost(low + 1, high))
    ExpectOp::create(call, SizeAttr::get(call.getContext(), high - low - 1),
                     "a random integer's range is empty");
  return takeBits(s.getBits(), 0, 63) % (high - low) + low;
}

static Value drawPermutation(Sampler &s) {
  Value bits = s.getBits();
  return ArgsortOp::create(s.call, bits.getType(), bits, /*descending=*/false);
}

static Value drawMultinomial(Sampler &s) {
  AtenCall &call = s.call;
  Formula weights = call.of(call.widen(call.tensor("self", 1)));
  int64_t last = getRank(weights) - 1;
  if (!weights.isFloat() || s.shape.size() != getShape(weights).size() ||
      !call.ranges.isAtMost(1, getShape(weights).back()))
    return call.decline("its rows may be empty");
  Formula peak = call.of(call.reduceKeeping(Binary::Max, weights, last));
  call.expect(
      (weights >= 0) & (peak > 0) & (peak < kInfinity),
      "probability tensor contains either `inf`, `nan` or element < 0, or "
      "sums to zero");
  if (call.flag("replacement") && s.shape.back() != 1) {
    s.real = call.getF64Type();
    Value sums = call.scan(Binary::Add, weights.to(s.real), last);
    Value total = call.slice(sums, last, getShape(sums).back() - 1, 1);
    return searchSorted(call, sums, s.getOpen(s.getBits()) * total,
                        /*right=*/false);
  }
  // Of exponential clocks that run at these rates, those that ring first.
  Type positions = getTensorType(std::exchange(s.shape, getShape(weights)),
                                 call.getI64Type());
  s.real = weights.getElement();
  return ArgsortOp::create(call, positions, weights / peak / s.getExponential(),
                           /*descending=*/true);
}

static Value drawSlopes(Sampler &s) {
  AtenCall &call = s.call;
  Formula x = call.computed("self"), low = s.get("lower", 0),
          high = s.get("upper", 0);
  bool trains = call.flag("training");
  Formula slope = (high - low) * (trains ? s.getUniform() : x.like(0.5)) + low;
  slope = slope.where(x <= 0, 1);
  call.give(1, trains ? slope : call.tensor("noise"));
  return x * slope;
}

void graft::addRandomRules(AtenRules &rules) {
  rules.add("rand rand.generator rand_like uniform", drawing(drawUniform));
  rules.add(
      "randn randn.generator randn_like normal_functional normal.float_float "
      "normal.Tensor_float normal.float_Tensor normal.Tensor_Tensor",
      drawing([](Sampler &s) -> Value { return drawNormal(s); }));
  rules.add("log_normal", drawing([](Sampler &s) -> Value {
              return drawNormal(s).apply(Unary::Exp);
            }));
  rules.add("exponential", drawing([](Sampler &s) -> Value {
              return s.getExponential() / s.get("lambd", 1);
            }));
  rules.add("geometric", drawing([](Sampler &s) -> Value {
              Formula rate = -(-s.get("p", 1)).apply(Unary::Log1p);
              return (s.getExponential() / rate).apply(Unary::Floor) + 1;
            }));
  rules.add(
      "cauchy", drawing([](Sampler &s) -> Value {
        Formula angle = (s.getOpen(s.getBits()) - 0.5) * llvm::numbers::pi;
        return angle.apply(Unary::Tan) * s.get("sigma", 1) + s.get("median", 0);
      }));
  rules.add("bernoulli bernoulli.p bernoulli.Tensor", drawing(drawBernoulli));
  rules.add("native_dropout", drawing(drawDropout));
  rules["graft.dropout_mask.default"] = [](AtenCall &call) -> Value {
    Value key = call.operand("seed", call.getI64Type());
    return getKept(call, key, call.getResultShape(), call.number("p", 0));
  };
  rules.add("rrelu_with_noise_functional", drawing(drawSlopes));
  rules.add("randint randint.generator randint.low randint.low_generator "
            "randint_like randint_like.low_dtype random.from random.to",
            drawing(drawIntegers));
  rules.add("randperm randperm.generator", drawing(drawPermutation));
  rules.add("multinomial", drawing(drawMultinomial));
}
