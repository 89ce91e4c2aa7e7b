//===- Reductions.cpp - Products, reductions and softmax ------------------===//

#include "Export.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace graft;
using namespace graft::exporting;

Value exporting::buildStart(TensorBuilder &b, BinaryKind kind,
                            ArrayRef<IndexExpr> shape, Type element) {
  return FullOp::create(b, getTensorType(shape, element),
                        getNeutralElement(kind, element));
}

static Value lower(TensorBuilder &b, MatmulOp op) {
  auto flatten = [](Shape shape) -> Shape {
    if (shape.size() == 2)
      return shape;
    return {IndexExpr::product(ArrayRef(shape).drop_back(2)), shape.end()[-2],
            shape.back()};
  };
  SmallVector<Value> factors;
  for (Value factor : op.getOperands())
    factors.push_back(b.reshape(b.widen(factor), flatten(getShape(factor))));
  Shape shape = getShape(op.getType());
  Value start = buildStart(b, BinaryKind::Add, flatten(shape),
                           getElementTypeOrSelf(factors[0]));
  Operation *product =
      shape.size() == 2
          ? linalg::MatmulOp::create(b, start.getType(), factors, start)
                .getOperation()
          : linalg::BatchMatmulOp::create(b, start.getType(), factors, start);
  return b.reshape(product->getResult(0), shape);
}

static Value lower(TensorBuilder &b, ReduceOp op) {
  if (op.getDims().empty())
    return op.getInput();
  Value input = b.widen(op.getInput());
  Value start = buildStart(b, op.getKind(), getShape(op.getType()),
                           getElementTypeOrSelf(input));
  auto buildBody = [&](OpBuilder &nested, Location location, ValueRange args) {
    ImplicitLocOpBuilder inner(location, nested);
    linalg::YieldOp::create(inner,
                            buildBinary(inner, op.getKind(), args[1], args[0]));
  };
  return linalg::ReduceOp::create(b, input, start, op.getDims(), buildBody)
      .getResult(0);
}

static Value lower(TensorBuilder &b, SoftmaxOp op) {
  Value input = b.widen(op.getInput());
  return linalg::SoftmaxOp::create(b, input.getType(), input,
                                   buildEmpty(b, input.getType()), op.getDim())
      ->getResult(0);
}

void exporting::lowerReductions(func::FuncOp function) {
  replaceEach<MatmulOp, ReduceOp, SoftmaxOp>(
      function, [](TensorBuilder &b, auto op) { return lower(b, op); });
}
