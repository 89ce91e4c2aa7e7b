//===- Tensors.cpp - The ops on tensors that have no loops ----------------===//

#include "Importer.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace graft;
using namespace graft::importing;

static Type getElement(Operation *op) {
  return getHeldType(op->getResult(0).getType());
}

/// The shape of the result, given a value for each of its `?`.
static std::optional<Shape> getResultShape(Importer &b, Operation *op,
                                           ValueRange dynamic) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  if (isSizedTensor(type))
    return getShape(type);
  return b.needSizes(getMixedValues(type.getShape(), dynamic, b));
}

/// Its elements may be anything.
static Value convert(Importer &b, tensor::EmptyOp op) {
  std::optional<Shape> shape = getResultShape(b, op, op.getDynamicSizes());
  return shape ? b.full(*shape, getElement(op), 0.0) : Value();
}

static Value convert(Importer &b, tensor::SplatOp op) {
  std::optional<Shape> shape = getResultShape(b, op, op.getDynamicSizes());
  Value element = b.lift(op.getInput());
  return shape && element ? b.broadcast(element, *shape) : Value();
}

static Value convert(Importer &b, tensor::FromElementsOp op) {
  SmallVector<Value> parts;
  for (Value scalar : op.getElements()) {
    Value element = b.lift(scalar);
    if (!element)
      return {};
    parts.push_back(b.foldReshape(element, IndexExpr(1)));
  }
  Shape shape(op.getType().getShape().begin(), op.getType().getShape().end());
  return parts.empty() ? b.full(shape, getElement(op), 0.0)
                       : b.foldReshape(b.concat(parts, 0), shape);
}

static Value convert(Importer &, tensor::CastOp op) { return op.getSource(); }

static Value convert(Importer &b, tensor::CollapseShapeOp op) {
  Shape from = getShape(op.getSrc()), to;
  for (const ReassociationIndices &group : op.getReassociationIndices())
    to.push_back(
        IndexExpr::product(ArrayRef(from).slice(group[0], group.size())));
  return b.foldReshape(op.getSrc(), to);
}

static bool unifyProduct(Importer &b, ArrayRef<IndexExpr> factors,
                         const IndexExpr &size) {
  IndexExpr product = IndexExpr::product(factors);
  // `graft-guard-views` has each call check a size that is divided.
  bool isDivided = (product - size).contains([](const IndexExpr::Atom &atom) {
    return atom.kind != IndexExpr::Kind::Symbol;
  });
  return isDivided || b.unify(product, size);
}

static Value convert(Importer &b, tensor::ExpandShapeOp op) {
  std::optional<Shape> to = b.needSizes(op.getMixedOutputShape());
  if (!to)
    return {};
  for (auto [group, size] :
       llvm::zip(op.getReassociationIndices(), getShape(op.getSrc())))
    if (!unifyProduct(b, ArrayRef(*to).slice(group[0], group.size()), size))
      return {};
  return b.foldReshape(op.getSrc(), *to);
}

static Value convert(Importer &b, tensor::ReshapeOp op) {
  SmallVector<OpFoldResult> sizes;
  DenseIntElementsAttr fixed;
  if (auto list = op.getShape().getDefiningOp<tensor::FromElementsOp>())
    llvm::append_range(sizes, list.getElements());
  else if (matchPattern(op.getShape(), m_Constant(&fixed)))
    llvm::append_range(sizes, fixed.getValues<Attribute>());
  else
    return b.refuse("its shape is neither a constant nor a list of sizes");
  std::optional<Shape> to = b.needSizes(sizes);
  if (!to ||
      !unifyProduct(b, *to, IndexExpr::product(getShape(op.getSource()))))
    return {};
  return b.foldReshape(op.getSource(), *to);
}

static Value convert(Importer &b, tensor::ConcatOp op) {
  SmallVector<Value> inputs = op.getInputs();
  Shape first = getShape(inputs[0]);
  for (Value input : inputs) {
    Shape shape = getShape(input);
    shape[op.getDim()] = first[op.getDim()];
    if (!b.unify(shape, first))
      return {};
  }
  return b.concat(inputs, op.getDimAttr().getInt());
}

static Value convert(Importer &b, tensor::PadOp op) {
  Value scalar = op.getConstantPaddingValue();
  if (!scalar)
    return b.refuse("its padding differs from place to place");
  Value filler = b.lift(scalar), padded = op.getSource();
  std::optional<Shape> low = b.needSizes(op.getMixedLowPad());
  std::optional<Shape> high = b.needSizes(op.getMixedHighPad());
  if (!filler || !low || !high)
    return {};
  for (int64_t dim : llvm::seq(getRank(padded)))
    padded = b.pad(padded, dim, (*low)[dim], (*high)[dim], filler);
  return padded;
}

/// Where the slice starts, if sizes decide that and its steps are fixed.
static std::optional<Shape> findOffsets(Importer &b,
                                        OffsetSizeAndStrideOpInterface op) {
  Shape offsets;
  for (auto [offset, step] :
       llvm::zip(op.getMixedOffsets(), op.getMixedStrides())) {
    std::optional<IndexExpr> start = b.findSize(offset);
    if (!start || !getConstantIntValue(step).value_or(0))
      return std::nullopt;
    offsets.push_back(*start);
  }
  return offsets;
}

/// The positions of any slice of that shape.
static std::optional<SmallVector<Value>>
getIndices(Importer &b, OffsetSizeAndStrideOpInterface op, const Shape &shape) {
  auto lift = [&](OpFoldResult number) {
    std::optional<int64_t> fixed = getConstantIntValue(number);
    return fixed ? b.size(*fixed, b.getI64Type()) : b.lift(cast<Value>(number));
  };
  SmallVector<Value> indices;
  for (int64_t dim : llvm::seq<int64_t>(shape.size())) {
    Value start = lift(op.getMixedOffsets()[dim]);
    Value step = lift(op.getMixedStrides()[dim]);
    if (!start || !step)
      return std::nullopt;
    indices.push_back(Formula(b, b.iota(shape, dim)) * step + start);
  }
  return indices;
}

/// The sizes of the slice itself, which may lack dimensions of size one.
template <typename Op>
static Shape dropDims(Op op, const Shape &shape) {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  Shape kept;
  for (auto [dim, size] : llvm::enumerate(shape))
    if (!dropped[dim])
      kept.push_back(size);
  return kept;
}

static Value convert(Importer &b, tensor::ExtractSliceOp op) {
  std::optional<Shape> shape = b.needSizes(op.getMixedSizes());
  if (!shape)
    return {};
  Value part = op.getSource();
  if (std::optional<Shape> offsets = findOffsets(b, op)) {
    for (int64_t dim : llvm::seq(getRank(part)))
      part =
          b.slice(part, dim, (*offsets)[dim], (*shape)[dim],
                  getConstantIntValue(op.getMixedStrides()[dim]).value_or(1));
  } else if (auto indices = getIndices(b, op, *shape)) {
    part = b.gather(part, *indices);
  }
  return b.foldReshape(part, dropDims(op, *shape));
}

static Value convert(Importer &b, tensor::InsertSliceOp op) {
  std::optional<Shape> shape = b.needSizes(op.getMixedSizes());
  if (!shape || !b.unify(dropDims(op, *shape), getShape(op.getSource())))
    return {};
  Value part = b.foldReshape(op.getSource(), *shape);
  std::optional<Shape> offsets = findOffsets(b, op);
  if (!offsets || !op.hasUnitStride()) {
    auto indices = getIndices(b, op, *shape);
    return indices ? b.scatter(part, op.getDest(), *indices) : Value();
  }
  // Each is the one before, cut to the slice along one more dimension.
  SmallVector<Value> frames{op.getDest()};
  for (int64_t dim : llvm::seq(getRank(part)))
    frames.push_back(
        b.slice(frames.back(), dim, (*offsets)[dim], (*shape)[dim]));
  for (int64_t dim : llvm::reverse(llvm::seq(getRank(part)))) {
    IndexExpr end = (*offsets)[dim] + (*shape)[dim];
    Value before = b.slice(frames[dim], dim, 0, (*offsets)[dim]);
    Value after =
        b.slice(frames[dim], dim, end, getShape(frames[dim])[dim] - end);
    part = b.concat({before, part, after}, dim);
  }
  return part;
}

static Value convert(Importer &b, linalg::SoftmaxOp op) {
  Value input = op.getInput();
  if (!isa<FloatType>(getElementTypeOrSelf(input)))
    return b.refuse("its elements are no floats");
  return SoftmaxOp::create(b, input.getType(), input, op.getDimension());
}

static Value importElementwise(Importer &b, Operation *op) {
  SmallVector<Value> operands;
  for (Value operand : op->getOperands()) {
    bool isTensor = isa<TensorType>(operand.getType());
    if (!operands.emplace_back(isTensor ? operand : b.lift(operand)) ||
        (isTensor &&
         !b.unify(getShape(operand), getShape(op->getOperands().back()))))
      return {};
  }
  return b.liftOp(op, operands);
}

Value importing::importTensorOp(Importer &b, Operation *any) {
  return TypeSwitch<Operation *, Value>(any)
      .Case<tensor::EmptyOp, tensor::SplatOp, tensor::FromElementsOp,
            tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
            tensor::ReshapeOp, tensor::ConcatOp, tensor::PadOp,
            tensor::ExtractSliceOp, tensor::InsertSliceOp, linalg::SoftmaxOp>(
          [&](auto op) { return convert(b, op); })
      .Default([&](Operation *op) {
        return op->hasTrait<OpTrait::Elementwise>() &&
                       isa<TensorType>(op->getOperands().back().getType())
                   ? importElementwise(b, op)
                   : b.refuse("Graft has no counterpart of it");
      });
}
