//===- GraftToLinalg.cpp - Lower computing ops to linalg.generic ----------===//

#include "graft/Conversion/Passes.h"
#include "graft/Conversion/ScalarMath.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/IR/Signature.h"
#include "graft/Dialect/Graft/Transforms/DeadOps.h"
#include "graft/Dialect/Graft/Transforms/TensorBuilder.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

namespace graft {
#define GEN_PASS_DEF_CONVERTGRAFTTOLINALG
#include "graft/Conversion/Passes.h.inc"
} // namespace graft

using namespace mlir;
using namespace graft;

using Body = function_ref<Value(ImplicitLocOpBuilder &, ValueRange)>;

static Value buildEmpty(TensorBuilder &b, Type type) {
  SmallVector<Value> sizes;
  for (const IndexExpr &size : getShape(type))
    if (!size.getConstant())
      sizes.push_back(arith::IndexCastOp::create(
          b, b.getIndexType(),
          SizeOp::create(b, SizeAttr::get(b.getContext(), size))));
  return tensor::EmptyOp::create(b, type, sizes);
}

/// A generic whose loops are those of `init`, then any reduced one.
static Value buildGeneric(TensorBuilder &b, ValueRange inputs,
                          ArrayRef<AffineMap> inputMaps, Value init,
                          bool reduces, Body body) {
  SmallVector iterators(getRank(init), utils::IteratorType::parallel);
  if (reduces)
    iterators.push_back(utils::IteratorType::reduction);
  SmallVector<AffineMap> maps(inputMaps);
  maps.push_back(
      b.getMultiDimIdentityMap(iterators.size()).getMajorSubMap(getRank(init)));
  if (!getRank(init))
    maps.back() = AffineMap::get(iterators.size(), 0, b.getContext());
  auto buildBody = [&](OpBuilder &nested, Location location, ValueRange args) {
    ImplicitLocOpBuilder inner(location, nested);
    linalg::YieldOp::create(inner, body(inner, args));
  };
  return linalg::GenericOp::create(b, init.getType(), inputs, init, maps,
                                   iterators, buildBody)
      .getResult(0);
}

/// The body sees half types as they are, and may give any type.
static Value buildMap(TensorBuilder &b, Value like, ValueRange inputs,
                      Body body) {
  SmallVector maps(inputs.size(), b.getMultiDimIdentityMap(getRank(like)));
  return buildGeneric(b, inputs, maps, buildEmpty(b, like.getType()), false,
                      [&](ImplicitLocOpBuilder &inner, ValueRange args) {
                        return buildCast(inner, body(inner, args.drop_back()),
                                         getElementTypeOrSelf(like));
                      });
}

static Value widen(ImplicitLocOpBuilder &b, Value scalar) {
  return buildCast(b, scalar, getComputeType(scalar.getType()));
}

static Value buildConversion(TensorBuilder &b, Value input, Type element) {
  if (getElementTypeOrSelf(input) == element)
    return input;
  return buildMap(b, buildEmpty(b, getTensorType(getShape(input), element)),
                  input, [](auto &, ValueRange args) { return args[0]; });
}

/// Reduces into a tensor of `type`, then rounds to the type of `like`.
static Value buildReduction(TensorBuilder &b, Value like, Type type,
                            BinaryKind kind, ValueRange inputs,
                            ArrayRef<AffineMap> maps, Body element) {
  Value neutral = arith::ConstantOp::create(b, getNeutralElement(kind, type));
  Value init =
      linalg::FillOp::create(b, neutral,
                             buildEmpty(b, getTensorType(getShape(like), type)))
          .getResult(0);
  SmallVector<Value> widened;
  for (Value input : inputs)
    widened.push_back(buildConversion(b, input, type));
  Value result = buildGeneric(
      b, widened, maps, init, true,
      [&](ImplicitLocOpBuilder &inner, ValueRange args) {
        return buildBinary(inner, kind, args.back(), element(inner, args));
      });
  return buildConversion(b, result, getElementTypeOrSelf(like));
}

static Value lower(TensorBuilder &b, FullOp op) {
  return buildMap(b, op, {}, [&](auto &inner, ValueRange) -> Value {
    if (auto size = dyn_cast<SizeAttr>(op.getValue()))
      return SizeOp::create(inner, size);
    return arith::ConstantOp::create(inner, cast<TypedAttr>(op.getValue()));
  });
}

static Value lower(TensorBuilder &b, IotaOp op) {
  return buildMap(b, op, {}, [&](auto &inner, ValueRange) -> Value {
    return arith::IndexCastOp::create(
        inner, inner.getI64Type(), linalg::IndexOp::create(inner, op.getDim()));
  });
}

static Value lower(TensorBuilder &b, UnaryOp op) {
  return buildMap(b, op, op.getInput(), [&](auto &inner, ValueRange args) {
    return buildUnary(inner, op.getKind(), widen(inner, args[0]));
  });
}

static Value lower(TensorBuilder &b, BinaryOp op) {
  return buildMap(b, op, op.getOperands(), [&](auto &inner, ValueRange args) {
    Value lhs = widen(inner, args[0]);
    return buildBinary(inner, op.getKind(), lhs, widen(inner, args[1]));
  });
}

static Value lower(TensorBuilder &b, CompareOp op) {
  return buildMap(b, op, op.getOperands(), [&](auto &inner, ValueRange args) {
    Value lhs = widen(inner, args[0]);
    return buildCompare(inner, op.getPredicate(), lhs, widen(inner, args[1]));
  });
}

static Value lower(TensorBuilder &b, SelectOp op) {
  return buildMap(
      b, op, op.getOperands(), [](auto &inner, ValueRange args) -> Value {
        return arith::SelectOp::create(inner, args[0], args[1], args[2]);
      });
}

static Value lower(TensorBuilder &b, CastOp op) {
  return buildConversion(b, op.getInput(), op.getType().getElementType());
}

static Value lower(TensorBuilder &b, BitcastOp op) {
  return buildMap(b, op, op.getInput(),
                  [&](auto &inner, ValueRange args) -> Value {
                    return arith::BitcastOp::create(
                        inner, op.getType().getElementType(), args[0]);
                  });
}

static Value lower(TensorBuilder &b, ComplexOp op) {
  return buildMap(b, op, op.getOperands(),
                  [&](auto &inner, ValueRange args) -> Value {
                    return complex::CreateOp::create(
                        inner, getElementTypeOrSelf(op), args[0], args[1]);
                  });
}

static Value lower(TensorBuilder &b, ComplexPartOp op) {
  return buildMap(b, op, op.getInput(),
                  [&](auto &inner, ValueRange args) -> Value {
                    if (op.getImaginary())
                      return complex::ImOp::create(inner, args[0]);
                    return complex::ReOp::create(inner, args[0]);
                  });
}

static Value lower(TensorBuilder &b, GatherOp op) {
  Shape sizes = getShape(op.getSource());
  return buildMap(
      b, op, op.getIndices(), [&](auto &inner, ValueRange args) -> Value {
        SmallVector<Value> position;
        for (auto [index, size] : llvm::zip(args, sizes))
          position.push_back(CheckedIndexOp::create(
              inner, index, SizeAttr::get(b.getContext(), size), op.getWrap()));
        return tensor::ExtractOp::create(inner, op.getSource(), position);
      });
}

/// The reduced dimensions become one. It comes last if the input's innermost
/// is among them, and first otherwise: a row or a column reduction.
static Value lower(TensorBuilder &b, ReduceOp op) {
  Shape from = getShape(op.getInput());
  SmallVector<int64_t> order;
  IndexExpr count = 1;
  bool alongRows = true;
  for (int64_t dim : llvm::seq(getRank(op.getInput()))) {
    bool reduced = llvm::is_contained(op.getDims(), dim);
    if (reduced)
      count = count * from[dim];
    else
      order.push_back(dim);
    if (from[dim] != 1)
      alongRows = reduced;
  }
  Shape shape = getShape(op.getType());
  auto rank = static_cast<unsigned>(shape.size());
  auto loops = llvm::to_vector(llvm::seq(rank));
  unsigned at = alongRows ? rank : 0;
  order.insert(order.begin() + at, op.getDims().begin(), op.getDims().end());
  shape.insert(shape.begin() + at, count);
  loops.insert(loops.begin() + at, rank);
  Type type = getComputeType(op.getType().getElementType());
  return buildReduction(b, op, type, op.getKind(),
                        b.reshape(b.permute(op.getInput(), order), shape),
                        AffineMap::getPermutationMap(loops, b.getContext()),
                        [](auto &, ValueRange args) { return args[0]; });
}

static Value lower(TensorBuilder &b, MatmulOp op) {
  auto k = static_cast<unsigned>(getRank(op));
  auto getMap = [&](unsigned row, unsigned column) {
    auto loops = llvm::to_vector(llvm::seq(k - 2));
    loops.append({row, column});
    return AffineMap::getMultiDimMapWithTargets(k + 1, loops, b.getContext());
  };
  return buildReduction(
      b, op, getComputeType(op.getType().getElementType()), BinaryKind::Add,
      op.getOperands(), {getMap(k - 2, k), getMap(k, k - 1)},
      [](auto &inner, ValueRange args) {
        return buildBinary(inner, BinaryKind::Mul, args[0], args[1]);
      });
}

template <typename Op>
static void replace(Op op) {
  TensorBuilder builder(op);
  Value lowered = lower(builder, op);
  if (Attribute mark = op->getAttr(attr::kRecompute);
      mark && !llvm::is_contained(op->getOperands(), lowered))
    lowered.getDefiningOp()->setAttr(attr::kRecompute, mark);
  op.replaceAllUsesWith(lowered);
  op.erase();
}

LogicalResult graft::convertToLinalg(func::FuncOp function) {
  bool isComplete = true;
  function.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<FullOp, IotaOp, UnaryOp, BinaryOp, CompareOp, SelectOp, CastOp,
              BitcastOp, ComplexOp, ComplexPartOp, GatherOp, ReduceOp,
              MatmulOp>([](auto typed) { replace(typed); })
        .Case<LinearOp, ConvolutionOp, SoftmaxOp, LayerNormOp, RmsNormOp>(
            [&](Operation *composite) {
              emitErrorInScope(composite->getLoc())
                  << "'" << composite->getName()
                  << "' has no linalg form; run graft-decompose first";
              isComplete = false;
            });
  });
  for (Block &block : function.getBody())
    eraseDeadOps(block);
  return success(isComplete);
}

namespace {
struct ConvertGraftToLinalg
    : graft::impl::ConvertGraftToLinalgBase<ConvertGraftToLinalg> {
  void runOnOperation() override {
    if (isProgram(getOperation()) && failed(convertToLinalg(getOperation())))
      signalPassFailure();
  }
};
} // namespace
