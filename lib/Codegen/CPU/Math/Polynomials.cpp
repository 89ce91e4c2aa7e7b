//===- Polynomials.cpp - Functions of f32 as plain arithmetic -------------===//
//
// The coefficients, highest power first, are minimax fits of the relative error
// by iteratively reweighted least squares.
//
//===----------------------------------------------------------------------===//

#include "Polynomials.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

static Value constant(ImplicitLocOpBuilder &b, Type type, TypedAttr number) {
  if (auto vector = dyn_cast<VectorType>(type))
    number = DenseElementsAttr::get(vector, Attribute(number));
  return arith::ConstantOp::create(b, number);
}

static Value like(ImplicitLocOpBuilder &b, Value x, double number) {
  return constant(b, x.getType(), b.getFloatAttr(b.getF32Type(), number));
}

/// Unlike `arith.maximumf`, this is one instruction.
static Value limit(ImplicitLocOpBuilder &b, Value x, double bound) {
  Value edge = like(b, x, bound);
  Value beyond = arith::CmpFOp::create(
      b, bound < 0 ? arith::CmpFPredicate::OLT : arith::CmpFPredicate::OGT, x,
      edge);
  return arith::SelectOp::create(b, beyond, edge, x);
}

static Value evaluate(ImplicitLocOpBuilder &b, Value x,
                      ArrayRef<double> coefficients) {
  Value sum = like(b, x, coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = math::FmaOp::create(b, sum, x, like(b, x, coefficient));
  return sum;
}

/// An odd function that rounds to one from `edge` on, as a ratio of
/// polynomials in the square.
static Value saturate(ImplicitLocOpBuilder &b, Value x, double edge,
                      ArrayRef<double> numerator,
                      ArrayRef<double> denominator) {
  x = limit(b, limit(b, x, edge), -edge);
  Value square = arith::MulFOp::create(b, x, x);
  Value above = arith::MulFOp::create(b, x, evaluate(b, square, numerator));
  Value ratio =
      arith::DivFOp::create(b, above, evaluate(b, square, denominator));
  return limit(b, limit(b, ratio, 1), -1);
}

Value graft::approximateErf(ImplicitLocOpBuilder &b, Value x) {
  return saturate(
      b, x, 3.92,
      {0.000230382284, 0.00358117535, 0.0514987037, 0.189720035, 1.12837911},
      {-1.1220996e-07, 2.31595586e-05, 0.00105382444, 0.0144267101, 0.112800121,
       0.501467407, 1});
}

Value graft::approximateTanh(ImplicitLocOpBuilder &b, Value x) {
  return saturate(
      b, x, 9.02,
      {1.33191076e-08, 2.05835095e-05, 0.00349403638, 0.133797199, 1},
      {7.76203478e-07, 0.000328309572, 0.0258710813, 0.467130363, 1});
}

Value graft::approximateDecay(ImplicitLocOpBuilder &b, Value x) {
  // Adding this rounds to an integer, and leaves the biased exponent of that
  // power of two in the lowest bits. At the limit, the exponent is zero's.
  Value rounder = like(b, x, 0x1.8p23 + 127);
  x = limit(b, x, -88);
  Value biased =
      math::FmaOp::create(b, x, like(b, x, llvm::numbers::log2e), rounder);
  Value power = arith::SubFOp::create(b, biased, rounder);
  constexpr double kShortLn2 = 0x1.62e4p-1;
  for (double part : {kShortLn2, llvm::numbers::ln2 - kShortLn2})
    x = math::FmaOp::create(b, power, like(b, x, -part), x);
  Value fraction = evaluate(b, x,
                            {0.00138131611, 0.00836941134, 0.041668456,
                             0.166665152, 0.49999994, 1, 1});
  Type words = b.getI32Type();
  if (auto vector = dyn_cast<VectorType>(x.getType()))
    words = vector.clone(words);
  Value bits =
      arith::ShLIOp::create(b, arith::BitcastOp::create(b, words, biased),
                            constant(b, words, b.getI32IntegerAttr(23)));
  return arith::MulFOp::create(b, fraction,
                               arith::BitcastOp::create(b, x.getType(), bits));
}
