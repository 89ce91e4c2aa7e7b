//===- ScalarEvaluation.cpp - The body of a generic, over vector lanes ----===//

#include "graft/Codegen/Emit/ElementEmitter.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace graft;

/// Larger integers are not followed, so that their products cannot overflow.
static constexpr int64_t kMaxAffineConstant = 1 << 30;

ElementEmitter::Element ElementEmitter::checkIndex(const Element &index,
                                                   const IndexExpr &size,
                                                   bool wrap) {
  if (index.affine && kernel.ranges.isAtMost(0, index.affine->low) &&
      kernel.ranges.isAtMost(index.affine->high, size - 1))
    return index;
  Value value = index.value;
  unsigned width = getLaneCount(value);
  Value limit = splat(this->index(size, getI64Type()), width);
  Value zero = constant(getI64Type(), 0, width);
  if (wrap) {
    Value negative =
        arith::CmpIOp::create(*this, arith::CmpIPredicate::slt, value, zero);
    value = apply<arith::SelectOp>(
        {negative, apply<arith::AddIOp>({value, limit}), value});
  }
  Value valid =
      arith::CmpIOp::create(*this, arith::CmpIPredicate::ult, value, limit);
  Value fault = apply<arith::XOrIOp>({valid, constant(getI1Type(), 1)});
  if (width > 1)
    fault = vector::ReductionOp::create(*this, vector::CombiningKind::OR,
                                        both(mask, fault));
  when(fault, [&] {
    store({pointers.back(), getI32Type(), /*readOnly=*/false,
           /*isContended=*/true},
          0, constant(getI32Type(), 1));
  });
  value = apply<arith::SelectOp>({valid, value, zero});
  return {value, Affine{bind(resize(value, indexType), size), 0, size - 1},
          valid};
}

Value ElementEmitter::extract(Value tensor, Index index) {
  // The zero that replaces a bad index is itself out of range of an empty size.
  Value filled;
  unsigned width = 1;
  for (auto [position, size] : llvm::zip(index, getShape(tensor))) {
    width = std::max(width, getWidth(position));
    if (!kernel.ranges.isAtMost(1, size))
      filled = both(filled, isBelow(0, size));
  }
  if (!filled)
    return read(tensor, index);
  return when(filled, constant(getElementTypeOrSelf(tensor), 0, width),
              [&] { return Values{splat(read(tensor, index), width)}; })[0];
}

static bool isNumber(Value value) {
  FloatAttr literal;
  return matchPattern(value, m_Constant(&literal)) &&
         !literal.getValue().isNaN();
}

Value ElementEmitter::evaluateBitcast(Operation *op, Value operand) {
  Type to = op->getResult(0).getType();
  Value bits = toStored(operand, op->getOperand(0).getType());
  Type stored = getStoredType(to);
  if (getElementTypeOrSelf(bits) != stored)
    bits = convert<arith::BitcastOp>(bits, stored);
  return fromStored(bits, to);
}

/// The real part is the lower half of the bits.
Value ElementEmitter::evaluateComplex(Operation *op, ValueRange operands) {
  bool joins = isa<complex::CreateOp>(op);
  Type part = joins ? op->getOperand(0).getType() : op->getResult(0).getType();
  unsigned width = part.getIntOrFloatBitWidth();
  Type half = getIntegerType(width), whole = getIntegerType(2 * width);
  if (joins) {
    auto widen = [&](Value value) {
      return convert<arith::ExtUIOp>(convert<arith::BitcastOp>(value, half),
                                     whole);
    };
    Value upper =
        apply<arith::ShLIOp>({widen(operands[1]), constant(whole, width)});
    return apply<arith::OrIOp>({upper, widen(operands[0])});
  }
  Value bits = operands[0];
  if (isa<complex::ImOp>(op))
    bits = apply<arith::ShRUIOp>({bits, constant(whole, width)});
  return convert<arith::BitcastOp>(convert<arith::TruncIOp>(bits, half), part);
}

ElementEmitter::Element ElementEmitter::evaluateArithmetic(Operation *op,
                                                           Scalars &scalars) {
  Type declared = op->getResult(0).getType();
  Type type = declared.isIndex() ? getI64Type() : getComputeType(declared);
  SmallVector<Element> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return scalars.at(operand); });
  Values values = llvm::map_to_vector(
      operands, [](const Element &operand) { return operand.value; });

  if (isa<arith::BitcastOp>(op))
    return {evaluateBitcast(op, values[0])};
  if (isa<complex::ComplexDialect>(op->getDialect()))
    return {evaluateComplex(op, values)};
  Element result;
  if (isa<arith::IndexCastOp>(op)) {
    if (type == getElementTypeOrSelf(values[0]))
      return operands[0];
    result.value = resize(values[0], type);
  } else if (isa<arith::ExtFOp, arith::TruncFOp>(op) &&
             type == getElementTypeOrSelf(values[0])) {
    result.value = values[0];
  } else if (!isGpu && isa<arith::MaximumFOp, arith::MinimumFOp>(op) &&
             isNumber(values[1])) {
    // x86 has this as one instruction. It keeps a NaN, as PyTorch's clamp does.
    Value limit = splat(values[1], getLaneCount(values[0]));
    Value isBeyond = arith::CmpFOp::create(*this,
                                           isa<arith::MaximumFOp>(op)
                                               ? arith::CmpFPredicate::OLT
                                               : arith::CmpFPredicate::OGT,
                                           values[0], limit);
    result.value = apply<arith::SelectOp>({isBeyond, limit, values[0]});
  } else if (isa<math::SqrtOp>(op)) {
    // On a GPU the math op would call libdevice's, which is approximate.
    result.value =
        LLVM::CallIntrinsicOp::create(*this, values[0].getType(),
                                      getStringAttr("llvm.sqrt"), values)
            .getResult(0);
  } else {
    result.value =
        apply(op->getName(), values, type, op->getAttrDictionary().getValue());
  }
  if (isa<FloatType>(declared) && type != declared && !isa<arith::SelectOp>(op))
    result.value = roundTo(result.value, declared);
  // Converting a NaN is poison in LLVM, which must not reach a bounds check.
  if (isa<arith::FPToSIOp>(op))
    result.value = LLVM::FreezeOp::create(*this, result.value);

  if (!isa<arith::AddIOp, arith::MulIOp>(op))
    return result;
  const std::optional<Affine> &lhs = operands[0].affine;
  const std::optional<Affine> &rhs = operands[1].affine;
  if (!lhs || !rhs)
    return result;
  if (isa<arith::AddIOp>(op))
    result.affine = {lhs->expr + rhs->expr, lhs->low + rhs->low,
                     lhs->high + rhs->high};
  else if (rhs->expr.getConstant().value_or(-1) >= 0 &&
           kernel.ranges.getHint(lhs->high) < kMaxAffineConstant)
    result.affine = {lhs->expr * rhs->expr, lhs->low * rhs->expr,
                     lhs->high * rhs->expr};
  return result;
}

ElementEmitter::Element
ElementEmitter::evaluateScalar(Operation *op, Index point, Scalars &scalars) {
  auto exactly = [&](const IndexExpr &value) -> Element {
    return {index(value, getI64Type()), Affine{value, value, value}};
  };
  if (auto loopIndex = dyn_cast<linalg::IndexOp>(op)) {
    const IndexExpr &position = point[loopIndex.getDim()];
    Shape shape = getShape(op->getParentOp()->getResult(0));
    Element element{index(position, getI64Type())};
    if (loopIndex.getDim() < shape.size())
      element.affine = {position, 0, shape[loopIndex.getDim()] - 1};
    return element;
  }
  if (auto size = dyn_cast<SizeOp>(op))
    return exactly(size.getValue().getValue());
  if (auto check = dyn_cast<CheckedIndexOp>(op))
    return checkIndex(scalars.at(check.getIndex()), check.getSize().getValue(),
                      check.getWrap());
  if (auto element = dyn_cast<tensor::ExtractOp>(op)) {
    Shape position;
    for (Value checked : element.getIndices())
      position.push_back(scalars.at(checked).affine.value_or(Affine()).expr);
    return {extract(element.getTensor(), position)};
  }
  // An unsigned integer is held as its bits.
  if (isa<UnrealizedConversionCastOp>(op))
    return {scalars.at(op->getOperand(0)).value};
  auto literal = dyn_cast<arith::ConstantOp>(op);
  if (!literal)
    return evaluateArithmetic(op, scalars);
  if (auto real = dyn_cast<FloatAttr>(literal.getValue()))
    return {constant(real.getType(), real.getValueAsDouble())};
  const APInt &bits = cast<IntegerAttr>(literal.getValue()).getValue();
  if (bits.getBitWidth() != 64)
    return {clone(*op)->getResult(0)};
  if (bits.abs().ult(kMaxAffineConstant))
    return exactly(bits.getSExtValue());
  return {index(bits.getSExtValue(), getI64Type())};
}

ElementEmitter::Element ElementEmitter::evaluateBody(Operation *op, Index point,
                                                     Value wanted) {
  auto generic = cast<linalg::GenericOp>(op);
  Scalars scalars;
  for (OpOperand *input : generic.getDpsInputOperands()) {
    AffineMap map = generic.getMatchingIndexingMap(input);
    Shape position;
    for (unsigned dim : llvm::seq(map.getNumResults()))
      position.push_back(point[map.getDimPosition(dim)]);
    scalars[generic.getMatchingBlockArgument(input)] =
        evaluate(input->get(), position);
  }
  for (Operation &scalar : generic.getBody()->without_terminator()) {
    if (scalars.contains(wanted))
      break;
    Element element = evaluateScalar(&scalar, point, scalars);
    scalars[scalar.getResult(0)] = element;
  }
  return scalars.at(wanted);
}
