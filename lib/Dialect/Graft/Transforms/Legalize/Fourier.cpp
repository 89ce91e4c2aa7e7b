//===- Fourier.cpp - Rules for Fourier transforms of a fixed length -------===//

#include "Complex.h"

using namespace mlir;
using namespace graft;

/// Up to this, a transform is one matrix. A longer one is split in two.
static constexpr int64_t kShort = 512;
/// The longest matrix, for a length that has no factor to split by.
static constexpr int64_t kLongest = 4096;

namespace {
/// Transforms along the last dimension.
struct Fourier {
  /// `[rows, columns]` of the root of unity of that order, to the power of the
  /// row times the column.
  Complex getRoots(int64_t rows, int64_t columns, int64_t order) const {
    Shape shape{rows, columns};
    Formula power = call.of(call.iota(shape, 0)) * call.iota(shape, 1) % order;
    Formula angle = power.to(call.getF64Type()) *
                    (sign * 2 * llvm::numbers::pi / static_cast<double>(order));
    // The parts that are zero are exactly so.
    Complex roots{
        angle.apply(UnaryKind::Cos).where(power * 4 % (2 * order) != order, 0),
        angle.apply(UnaryKind::Sin).where(power * 2 % order != 0, 0)};
    return roots.map([&](const Formula &part) -> Value {
      return MaterializeOp::create(call, part.to(getPartType(call)));
    });
  }

  /// The first `count` frequencies, by one product.
  Complex multiply(const Complex &x, int64_t count, bool isReal) const {
    int64_t length = cast<ShapedType>(Value(x.re).getType()).getShape().back();
    if (length > kLongest)
      call.decline("its length has a prime factor above " + Twine(kLongest));
    Complex roots = getRoots(count, length, length);
    auto product = [&](Value lhs, Value rhs) {
      return call.of(call.linear(lhs, rhs, {}));
    };
    Complex result{product(x.re, roots.re), product(x.re, roots.im)};
    if (isReal)
      return result;
    return {result.re - product(x.im, roots.im),
            result.im + product(x.im, roots.re)};
  }

  /// By Cooley and Tukey: as a matrix, first along its columns and then its
  /// rows.
  Complex apply(const Complex &x, int64_t count, bool isReal = false) const {
    Shape shape = getShape(x.re), matrix = shape;
    int64_t length = shape.back().getConstant().value_or(0);
    auto rows = static_cast<int64_t>(std::sqrt(length));
    while (rows > 1 && length % rows)
      --rows;
    if (length <= kShort || rows == 1)
      return multiply(x, count, isReal);
    int64_t columns = length / rows;
    matrix.back() = rows;
    matrix.push_back(columns);
    auto turn = [&](Value part) { return call.transpose(part); };
    Complex y =
        x.map([&](Value part) { return turn(call.reshape(part, matrix)); });
    y = apply(y, rows, isReal) * getRoots(columns, rows, length);
    return apply(y.map(turn), columns).map([&](Value part) {
      return call.slice(call.reshape(turn(part), shape), getRank(part) - 2, 0,
                        count);
    });
  }

  Complex applyAlong(const Complex &x, int64_t dim, const IndexExpr &count,
                     bool isReal = false) const {
    if (!count.getConstant() || !getShape(x.re)[dim].getConstant()) {
      call.decline("its length is not fixed");
      return x;
    }
    auto turn = [&](Value part) { return call.transpose(part, dim, -1); };
    return apply(x.map(turn), count.getConstant().value_or(0), isReal)
        .map(turn);
  }

  AtenCall &call;
  int sign;
};
} // namespace

/// `shape` is that of the signal.
static Formula normalize(AtenCall &call, const Formula &part,
                         const Shape &shape, ArrayRef<int64_t> dims) {
  double count = 1;
  for (int64_t dim : dims)
    count *= static_cast<double>(shape[dim].getConstant().value_or(1));
  int64_t mode = call.constant("normalization");
  return mode ? part * (1 / (mode == 1 ? std::sqrt(count) : count)) : part;
}

static AtenRule transform(bool isReal) {
  return [=](AtenCall &call) {
    Complex x = getComplex(call, "self");
    Shape signal = getShape(x.re), shape = call.getResultShape();
    SmallVector<int64_t> dims = call.dims("dim", getRank(x.re));
    if (shape.size() != signal.size())
      return call.decline("it changes the rank");
    Fourier fourier{call, isReal || call.flag("forward") ? -1 : 1};
    for (int64_t dim : llvm::reverse(dims))
      x = fourier.applyAlong(x, dim, shape[dim], isReal && dim == dims.back());
    return finishComplex(call, x.map([&](const Formula &part) {
      return normalize(call, part, signal, dims);
    }));
  };
}

static Value transformToReal(AtenCall &call) {
  Complex x = getComplex(call, "self");
  Shape signal = call.getResultShape();
  SmallVector<int64_t> dims = call.dims("dim", getRank(x.re));
  if (dims.empty() || signal.size() != getShape(x.re).size())
    return call.decline("it has no dimension, or changes the rank");
  Fourier fourier{call, 1};
  for (int64_t dim : ArrayRef(dims).drop_back())
    x = fourier.applyAlong(x, dim, signal[dim]);
  // The missing half mirrors this one, so each frequency that has a mirror
  // image counts twice in the real part.
  int64_t dim = dims.back();
  IndexExpr length = signal[dim], half = length.floorDiv(2) + 1;
  x = x.map([&](Value part) {
    Formula given = call.of(call.slice(part, dim, 0, half));
    Formula frequency = call.of(call.iota(getShape(given), dim));
    return call.pad((given * 2).where(frequency * 2 % length != 0, given), dim,
                    0, length - half, given.like(0));
  });
  return call.finish(
      normalize(call, fourier.applyAlong(x, dim, length).re, signal, dims));
}

void graft::addFourierRules(AtenRules &rules) {
  rules.add("_fft_r2c", transform(/*isReal=*/true));
  rules.add("_fft_c2c", transform(/*isReal=*/false));
  rules.add("_fft_c2r", transformToReal);
}
