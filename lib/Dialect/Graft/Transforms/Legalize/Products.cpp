//===- Products.cpp - Rules for matrix products ---------------------------===//

#include "AtenCall.h"
#include "graft/Dialect/Graft/Transforms/IntegerProduct.h"

using namespace mlir;
using namespace graft;

/// Only int8 has matrix kernels, so the products of other integers are summed
/// as any others.
static Value multiply(AtenCall &call, Value lhs, Value rhs) {
  if (isa<FloatType>(getElementTypeOrSelf(lhs)) || getRank(lhs) < 2 ||
      getRank(rhs) != getRank(lhs))
    return call.matmul(lhs, rhs);
  int64_t rank = getRank(lhs);
  Formula rows = call.of(call.unsqueeze(lhs, rank));
  return call.reduce(BinaryKind::Add, rows * call.unsqueeze(rhs, rank - 2),
                     rank - 1);
}

static Value addmm(AtenCall &call) {
  Value lhs = call.tensor("mat1", 2), rhs = call.tensor("mat2", 2);
  Value addend = call.tensor("self");
  double alpha = call.number("alpha", 1), beta = call.number("beta", 1);
  if (alpha == 1 && beta == 1 && isa<FloatType>(call.getResultElement()) &&
      getShape(addend) == Shape{getShape(rhs)[1]})
    return call.linear(lhs, call.transpose(rhs), addend);
  Value sum = multiply(call, call.widen(lhs), call.widen(rhs));
  if (alpha != 1)
    sum = call.binary(BinaryKind::Mul, sum, alpha);
  // A beta of zero ignores the addend, even where that is NaN.
  if (beta != 0)
    sum = call.binary(BinaryKind::Add, sum,
                      call.binary(BinaryKind::Mul, call.widen(addend), beta));
  return call.convert(sum, call.getResultElement());
}

/// The matrix of floats that `factor` transposes, unless that is itself stored
/// with other strides.
static Value findWeight(Value factor) {
  auto turned = factor.getDefiningOp<PermuteOp>();
  if (!turned || turned.getOrder() != ArrayRef<int64_t>{1, 0} ||
      !isa<FloatType>(getElementTypeOrSelf(factor)))
    return {};
  Value weight = turned.getInput();
  func::FuncOp function = getFunctionOfArgument(weight);
  bool isStrided = function && function.getArgAttr(
                                   cast<BlockArgument>(weight).getArgNumber(),
                                   attr::kStrides);
  return isStrided ? Value() : weight;
}

/// Int8 matrices, of which the left may be unsigned, with sums in i32.
static Value multiplyBytes(AtenCall &call) {
  // The depth of one instruction of a GPU's tensor cores.
  constexpr int64_t kUnit = 32;
  Value lhs = call.tensor("self", 2), rhs = call.tensor("mat2", 2);
  if (call.isDeclined())
    return {};
  Type i32 = call.getI32Type();
  auto widened = lhs.getDefiningOp<CastOp>();
  bool isUnsigned =
      widened &&
      getElementTypeOrSelf(widened.getInput()).isUnsignedInteger(8) &&
      !getElementTypeOrSelf(lhs).isInteger(8);
  if (!(isUnsigned || getElementTypeOrSelf(lhs).isInteger(8)) ||
      !getElementTypeOrSelf(rhs).isInteger(8) ||
      !getShape(lhs).back().getConstant().value_or(0))
    return multiply(call, call.convert(lhs, i32), call.convert(rhs, i32));
  if (isUnsigned)
    lhs = (call.of(lhs) + INT8_MIN).to(call.getI8Type());
  lhs = padToMultiple(call, lhs, kUnit);
  auto rows = PackedRows::pack(
      call, padToMultiple(call, call.transpose(rhs), kUnit), /*bits=*/8);
  Formula product = call.of(rows.multiply(
      call, lhs, rows.getOffsets(call, call.unsqueeze(lhs, 1)), {}, {}));
  if (!isUnsigned)
    return product;
  return product -
         call.of(call.reduce(BinaryKind::Add, call.convert(rhs, i32), 0)) *
             INT8_MIN;
}

/// Rows past the last offset are in no group, and give zeros.
static AtenRule multiplyGroups(StringRef lhsName, StringRef rhsName) {
  return [=](AtenCall &call) {
    Value lhs = call.widen(call.tensor(lhsName, 2));
    Value rhs = call.widen(call.tensor(rhsName, 3));
    if (!call.has("offs") && !call.has("bias"))
      return call.finish(call.matmul(lhs, rhs));
    Value ends = call.convert(call.tensor("offs", 1), call.getI64Type());
    if (call.has("bias") || getRank(lhs) != 2)
      return call.decline("it has a bias, or groups that are not of rows");
    Shape shape = call.getResultShape();
    Formula product = call.of(GroupedMatmulOp::create(
        call, getTensorType(shape, getElementTypeOrSelf(lhs)), lhs, rhs, ends));
    Value end = call.slice(ends, 0, getShape(ends)[0] - 1, 1);
    return call.finish(product.where(call.of(call.iota(shape, 0)) < end, 0));
  };
}

static Value addProductsOfBatches(AtenCall &call) {
  Value lhs = call.widen(call.tensor("batch1", 3));
  Value rhs = call.widen(call.tensor("batch2", 3));
  Formula sum =
      call.of(call.reduce(BinaryKind::Add, multiply(call, lhs, rhs), 0)) *
      call.computed("alpha");
  if (call.number("beta", 1) != 0)
    sum = sum + call.computed("self") * call.computed("beta");
  return call.finish(sum);
}

static Value multiplyAnyThree(AtenCall &call) {
  int64_t rank = getRank(call.tensor("i1")) +
                 static_cast<int64_t>(call.integers("expand1").size());
  auto expand = [&](StringRef name, StringRef added) {
    Value factor = call.widen(call.tensor(name));
    SmallVector<int64_t> dims = call.dims(added, rank);
    llvm::sort(dims);
    for (int64_t dim : dims)
      factor = call.unsqueeze(factor, std::min(dim, getRank(factor)));
    return call.of(factor);
  };
  Value terms = expand("i1", "expand1") * expand("i2", "expand2") *
                expand("i3", "expand3");
  SmallVector<int64_t> summed = call.dims("sumdim", getRank(terms));
  llvm::sort(summed);
  return call.finish(call.reduce(BinaryKind::Add, terms, summed));
}

/// The sum of a product of three tensors. It is how `nn.Bilinear` arrives.
static Value multiplyThree(AtenCall &call) {
  Value x = call.widen(call.tensor("i1")),
        weight = call.widen(call.tensor("i2"));
  Value y = call.widen(call.tensor("i3"));
  if (call.integers("expand1") != Shape{1, 3} ||
      call.integers("expand2") != Shape{0} ||
      call.integers("expand3") != Shape{1, 2} ||
      call.integers("sumdim") != Shape{2, 3} || getRank(weight) != 3 ||
      getRank(x) != 2 || getRank(y) != 2)
    return multiplyAnyThree(call);
  Shape shape = getShape(weight);
  Value halves =
      call.linear(y, call.reshape(weight, {shape[0] * shape[1], shape[2]}), {});
  Formula terms =
      call.of(call.reshape(halves, {getShape(y)[0], shape[0], shape[1]})) *
      call.unsqueeze(x, 1);
  return call.finish(call.reduce(BinaryKind::Add, terms, 2));
}

void graft::addProductRules(AtenRules &rules) {
  rules.add("_grouped_mm", multiplyGroups("self", "mat2"));
  rules["transformers.grouped_mm_fallback.default"] =
      multiplyGroups("input", "weight");
  rules.add("addbmm", addProductsOfBatches);
  rules.add("_trilinear", multiplyThree);
  rules.add("_int_mm", multiplyBytes);
  rules.add("mm bmm", [](AtenCall &call) {
    Value lhs = call.tensor("self"), rhs = call.tensor("mat2");
    // This is how a layer without a bias arrives from `torch.compile`.
    if (Value weight = findWeight(rhs); weight && getRank(lhs) == 2)
      return call.linear(lhs, weight, {});
    return multiply(call, lhs, rhs);
  });
  rules.add("addmm", addmm);
  rules.add("linear", [](AtenCall &call) {
    Value input = call.tensor("input", 1), weight = call.tensor("weight", 1);
    Value bias = call.has("bias") ? call.tensor("bias") : Value();
    Shape shape = getShape(weight);
    weight =
        call.reshape(weight, {IndexExpr::product(ArrayRef(shape).drop_back()),
                              shape.back()});
    if (!bias || getShape(bias) == Shape{getShape(weight)[0]})
      return call.finish(call.linear(input, weight, bias));
    return call.finish(call.of(call.linear(input, weight, {})) + bias);
  });
}
