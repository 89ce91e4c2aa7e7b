//===- Quantizer.cpp - Rewrites ops to read integer weights ---------------===//

#include "Quantizer.h"
#include "graft/Dialect/Graft/IR/Delegation.h"
#include "graft/Dialect/Graft/IR/Signature.h"
#include "graft/Dialect/Graft/Transforms/GroupedProduct.h"
#include "graft/Dialect/Graft/Transforms/Patches.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace graft;

static bool isFixedFloat(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return type.hasStaticShape() && type.getNumElements() &&
         isa<FloatType>(type.getElementType());
}

Quantizer::Weight Quantizer::findWeight(Operation *op, Scheme scheme) {
  auto convolution = dyn_cast<ConvolutionOp>(op);
  if (convolution ? scheme != Scheme::W8A8 || convolution.getGroups() != 1
                  : !isa<GroupedMatmulOp, LinearOp, MatmulOp, GatherOp>(op))
    return {};
  Value tensor = op->getOperand(isa<GatherOp>(op) ? 0 : 1);
  bool isGrouped = isa<GroupedMatmulOp>(op);
  unsigned outputDim = isGrouped ? 2 : isa<MatmulOp>(op);
  if (!convolution && !isGrouped && getRank(tensor) != 2)
    return {};
  while (isFixedFloat(tensor) && tensor.getDefiningOp() && !isa<GatherOp>(op)) {
    Operation *source = tensor.getDefiningOp();
    if (auto permute = dyn_cast<PermuteOp>(source);
        permute && !convolution && !(isGrouped && permute.getOrder()[0]))
      outputDim = permute.getOrder()[outputDim];
    else if (!isa<CastOp>(source))
      return {};
    tensor = source->getOperand(0);
  }
  if (!isFixedFloat(tensor) || !isFrozenArgument(tensor))
    return {};
  auto argument = cast<BlockArgument>(tensor);
  // A buffer that is indexed is more likely a table of positions or masks.
  if (isa<GatherOp>(op) &&
      !isa_and_present<ParameterAttr>(
          getOrigin(getFunctionOfArgument(tensor), argument.getArgNumber())))
    return {};
  return {argument, outputDim};
}

bool Quantizer::add(Operation *op, Scheme scheme) {
  Weight weight = findWeight(op, scheme);
  if (!weight.argument)
    return false;
  program.setArgAttr(weight.argument.getArgNumber(), attr::kQuantized,
                     UnitAttr::get(op->getContext()));
  size_t number = layers.size();
  if (scheme != Scheme::Int8 && isa<LinearOp, MatmulOp>(op)) {
    Value input = op->getOperand(0);
    int64_t depth = cast<ShapedType>(input.getType()).getShape().back();
    while (auto reshape = input.getDefiningOp<ReshapeOp>())
      input = reshape.getInput();
    number = siblings
                 .try_emplace({op->getBlock(), input, depth,
                               static_cast<unsigned>(scheme)},
                              number)
                 .first->second;
  }
  if (number == layers.size())
    layers.push_back({scheme, {}, {}});
  layers[number].ops.push_back(op);
  layers[number].weights.push_back(weight);
  return true;
}

Quantizer::Key Quantizer::getKey(const Layer &layer) {
  Key key{static_cast<unsigned>(layer.scheme)};
  for (const Weight &weight : layer.weights)
    key.append({weight.argument.getArgNumber(), weight.outputDim});
  return key;
}

TensorBuilder Quantizer::buildAtStart(const Layer &layer) {
  TensorBuilder b(&program.front().front());
  b.setLoc(layer.ops.front()->getLoc());
  return b;
}

/// The integers with a row for each output, and the scale of each row.
std::pair<Value, Value> Quantizer::getInt8(const Layer &layer) {
  std::pair<Value, Value> &known = int8[getKey(layer)];
  if (known.first)
    return known;
  TensorBuilder b = buildAtStart(layer);
  auto [matrix, outputDim] = layer.weights.front();
  auto [integers, scales] =
      roundRows({b, b.widen(b.transpose(matrix, 0, outputDim))}, b);
  return known = {MaterializeOp::create(b, integers),
                  b.reshape(scales, getShape(scales).front())};
}

const RoundedWeights &Quantizer::getRounded(const Layer &layer) {
  Key key = getKey(layer);
  if (auto known = rounded.find(key); known != rounded.end())
    return known->second;
  TensorBuilder b = buildAtStart(layer);
  SmallVector<Value> parts;
  for (auto [tensor, outputDim] : layer.weights) {
    Value part = b.permute(b.transpose(tensor, 0, outputDim),
                           getOrderWithLast(getRank(tensor), 1));
    Shape shape = getShape(part);
    IndexExpr taps =
        IndexExpr::product(ArrayRef(shape).drop_front().drop_back());
    parts.push_back(b.convert(b.reshape(part, {shape[0], taps, shape.back()}),
                              b.getF32Type()));
  }
  return rounded
      .try_emplace(key, b, b.concat(parts, 0),
                   layer.scheme == Scheme::Int4 ? 4 : 8)
      .first->second;
}

Value Quantizer::gather(const Layer &layer) {
  auto op = cast<GatherOp>(layer.ops.front());
  TensorBuilder b(op);
  SmallVector<Value> indices = op.getIndices();
  Type element = op.getType().getElementType();
  if (layer.scheme != Scheme::Int8)
    return b.convert(
        getRounded(layer).gather(b, indices[0], indices[1], op.getWrap()),
        element);
  auto [integers, scales] = getInt8(layer);
  Formula picked(b, b.gather(integers, indices, op.getWrap()));
  picked = picked.to(getElementTypeOrSelf(scales)) *
           b.gather(scales, indices.front(), op.getWrap());
  return picked.to(element);
}

/// Each pixel is rounded once, and the patches are views of those numbers.
Value Quantizer::convolve(const Layer &layer) {
  auto op = cast<ConvolutionOp>(layer.ops.front());
  const RoundedWeights &weights = getRounded(layer);
  TensorBuilder b(op);
  SmallVector<int64_t> order = getOrderWithLast(getRank(op), 1);
  Shape shape(applyPermutation(getShape(op.getType()), order));
  Value input = b.convert(b.permute(op.getInput(), order), b.getF32Type());
  RoundedInput pixels = weights.roundInput(b, input);
  auto toRows = [&](Value tensor) {
    Value zero = b.full({}, getElementTypeOrSelf(tensor), 0.0);
    for (auto [dim, margin] : llvm::enumerate(op.getPadding()))
      tensor =
          b.pad(tensor, static_cast<int64_t>(dim) + 1, margin, margin, zero);
    Value patches =
        getPatches(b, tensor, op.getWeight().getType().getShape().drop_front(2),
                   op.getStride(), op.getDilation(), shape);
    return b.reshape(patches, ArrayRef(getShape(patches)).drop_front());
  };
  RoundedInput rows{toRows(pixels.integers), toRows(pixels.offsets),
                    toRows(pixels.scales)};
  Formula result(b, b.reshape(weights.multiply(b, rows, toRows(input)), shape));
  if (op.getBias())
    result = result + b.convert(op.getBias(), result.getElement());
  return b.permute(result.to(op.getType().getElementType()),
                   invertPermutationVector(order));
}

/// The weights are expanded as the product reads them, and the rows stay
/// floats.
Value Quantizer::multiplyGroups(const Layer &layer) {
  auto op = cast<GroupedMatmulOp>(layer.ops.front());
  TensorBuilder b = buildAtStart(layer);
  auto [stack, outputDim] = layer.weights.front();
  Value weights = b.convert(b.transpose(stack, 1, outputDim), b.getF32Type());
  Shape shape = getShape(weights);
  Formula rows(b, b.reshape(weights, {shape[0] * shape[1], shape[2]}));
  Type element = op.getType().getElementType();
  auto multiply = [&](Value matrices) {
    b.setInsertionPoint(op);
    matrices = b.convert(b.transpose(b.reshape(matrices, shape)), element);
    return Formula(b, GroupedMatmulOp::create(b, op.getType(), op.getLhs(),
                                              matrices, op.getEnds()));
  };
  if (layer.scheme == Scheme::Int4)
    return multiply(storeAsNibbles(b, rows));
  auto [integers, scales] = roundRows(rows, b);
  Formula product = multiply(MaterializeOp::create(b, integers));
  Shape result = getShape(product);
  Value group = b.unsqueeze(findGroupsOfRows(b, op.getEnds(), result[0]), 1);
  return product * b.convert(b.gather(b.reshape(scales, {shape[0], shape[1]}),
                                      {group, b.iota(result, 1)}),
                             element);
}

static Value getBias(Operation *op) {
  auto linear = dyn_cast<LinearOp>(op);
  return linear ? linear.getBias() : Value();
}

/// The biases of several products side by side, so that their one product can
/// add them. Null unless some have one, and each of those is an argument.
static Value joinBiases(TensorBuilder &b, ArrayRef<Operation *> ops) {
  if (ops.size() == 1 || llvm::none_of(ops, getBias))
    return {};
  SmallVector<Value> parts;
  for (Operation *op : ops) {
    Value bias = getBias(op);
    if (bias && !isa<BlockArgument>(bias))
      return {};
    parts.push_back(
        bias ? b.convert(bias, b.getF32Type())
             : b.full(getShape(op->getResult(0)).back(), b.getF32Type(), 0.0));
  }
  return MaterializeOp::create(b, b.concat(parts, 0));
}

void Quantizer::multiply(const Layer &layer) {
  TensorBuilder b(layer.ops.front());
  Value input = layer.ops.front()->getOperand(0);
  Shape shape = getShape(input);
  IndexExpr depth = shape.pop_back_val();
  input = b.widen(b.reshape(input, {IndexExpr::product(shape), depth}));
  Formula product(b, input);
  if (layer.scheme == Scheme::Int8) {
    auto [integers, scales] = getInt8(layer);
    Type element = product.getElement();
    product = product.like(
        b.matmul(input, b.convert(b.transpose(integers), element)));
    product = product * b.convert(scales, element);
  } else {
    const RoundedWeights &weights = getRounded(layer);
    input = b.convert(input, b.getF32Type());
    product =
        product.like(weights.multiply(b, weights.roundInput(b, input), input));
  }
  Value biases = joinBiases(b, layer.ops);
  if (biases)
    product = product + biases;

  IndexExpr first;
  for (Operation *op : layer.ops) {
    b.setInsertionPoint(op);
    b.setLoc(op->getLoc());
    Value old = op->getResult(0);
    IndexExpr width = getShape(old).back();
    Formula own(b, b.slice(product, 1, first, width));
    first = first + width;
    if (Value bias = biases ? Value() : getBias(op))
      own = own + b.convert(bias, own.getElement());
    old.replaceAllUsesWith(
        b.reshape(own.to(getElementTypeOrSelf(old)), getShape(old)));
  }
}

void Quantizer::rewrite() {
  for (const Layer &layer : layers) {
    Operation *op = layer.ops.front();
    if (isa<GroupedMatmulOp>(op))
      op->getResult(0).replaceAllUsesWith(multiplyGroups(layer));
    else if (isa<GatherOp, ConvolutionOp>(op))
      op->getResult(0).replaceAllUsesWith(isa<GatherOp>(op) ? gather(layer)
                                                            : convolve(layer));
    else
      multiply(layer);
  }
}
