//===- MemoryAccess.cpp - Loads and stores in a kernel --------------------===//

#include "graft/Codegen/Emit/LoopBuilder.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace graft;

/// bf16 is handled as bits, since few processors convert it and LLVM would call
/// a support library that kernels are not linked with. So are 8-bit floats,
/// and the types that kernels only copy.
Type graft::getStoredType(Type element) {
  if (element.isInteger(1) || element.isBF16() || !isElementType(element) ||
      getElementBytes(element) == 1)
    return IntegerType::get(element.getContext(), 8 * getElementBytes(element));
  return element;
}

Value LoopBuilder::widenBits(Value bfloat) {
  Value word = convert<arith::ExtUIOp>(bfloat, getI32Type());
  word = apply<arith::ShLIOp>({word, constant(getI32Type(), 16)});
  return convert<arith::BitcastOp>(word, getF32Type());
}

Value LoopBuilder::roundTo(Value value, Type half) {
  if (half.isFloat(8))
    return roundToByte(value, half);
  if (half.isF16())
    return convert<arith::ExtFOp>(convert<arith::TruncFOp>(value, half),
                                  getF32Type());
  // A GPU rounds two of them in one instruction.
  if (isGpu)
    return widenBits(convert<arith::BitcastOp>(
        convert<arith::TruncFOp>(value, half), getI16Type()));
  auto word = [&](double bits) { return constant(getI32Type(), bits); };
  Value bits = convert<arith::BitcastOp>(value, getI32Type());
  Value odd =
      apply<arith::AndIOp>({apply<arith::ShRUIOp>({bits, word(16)}), word(1)});
  bits =
      apply<arith::AddIOp>({apply<arith::AddIOp>({bits, word(0x7fff)}), odd});
  bits = apply<arith::AndIOp>({bits, word(-0x10000)});
  Value isNan =
      arith::CmpFOp::create(*this, arith::CmpFPredicate::UNO, value, value);
  return convert<arith::BitcastOp>(
      apply<arith::SelectOp>({isNan, word(0x7fc00000), bits}), getF32Type());
}

Value LoopBuilder::getAddress(const Memory &memory, const IndexExpr &offset) {
  Type type = memory.pointer.getType();
  if (unsigned width = getWidth(offset); width > 1)
    type = VectorType::get(width, type);
  return LLVM::GEPOp::create(*this, type, getStoredType(memory.element),
                             memory.pointer, index(offset));
}

Value LoopBuilder::getLaneAddress(const Memory &memory, Value offsets,
                                  unsigned lane) {
  Value offset = vector::ExtractOp::create(*this, offsets, lane);
  return LLVM::GEPOp::create(*this, memory.pointer.getType(),
                             getStoredType(memory.element), memory.pointer,
                             offset);
}

Value LoopBuilder::getLaneMask(unsigned lane) {
  return mask ? vector::ExtractOp::create(*this, mask, lane) : Value();
}

std::optional<IndexExpr> LoopBuilder::getVectorBase(const IndexExpr &offset) {
  unsigned width = getWidth(offset);
  IndexExpr base = offset - getLane(width);
  if (getWidth(base) > 1 ||
      (isGpu && width > 1 && (mask || !base.isMultipleOf(width))))
    return std::nullopt;
  return base;
}

unsigned LoopBuilder::getAlignment(const Memory &memory, unsigned width) const {
  constexpr unsigned kGpuAlignment = 16;
  unsigned bytes = getElementBytes(memory.element);
  return isGpu ? std::min(bytes * width, kGpuAlignment) : bytes;
}

Value LoopBuilder::loadStored(const Memory &memory, const IndexExpr &offset) {
  unsigned width = getWidth(offset);
  Type stored = getStoredType(memory.element);
  Type type = width > 1 ? VectorType::get(width, stored) : stored;
  auto loadAt = [&](Value address, Type loaded, unsigned lanes) -> Value {
    auto op = LLVM::LoadOp::create(*this, loaded, address,
                                   getAlignment(memory, lanes));
    op.setInvariant(memory.readOnly);
    return op;
  };
  std::optional<IndexExpr> base = getVectorBase(offset);
  if (base && (!mask || width == 1))
    return loadAt(getAddress(memory, *base), type, width);

  Value zeros = arith::ConstantOp::create(*this, getZeroAttr(type));
  unsigned alignment = getAlignment(memory, 1);
  if (base)
    return LLVM::MaskedLoadOp::create(*this, type, getAddress(memory, *base),
                                      mask, zeros, alignment, false);
  if (Value shuffled = isGpu ? Value() : loadShuffled(memory, offset))
    return shuffled;
  if (!isGpu && mask)
    return LLVM::masked_gather::create(*this, type, getAddress(memory, offset),
                                       mask, zeros, alignment);
  // Scalar loads are no slower than a gather, and keep constant strides.
  IndexExpr varying = offset.filterTerms(
      [&](const IndexExpr &term) { return isGpu || getWidth(term) > 1; });
  Memory start{isGpu ? memory.pointer : getAddress(memory, offset - varying),
               memory.element};
  Value offsets = index(varying), result = zeros;
  for (unsigned lane : llvm::seq(width))
    result = when(getLaneMask(lane), result, [&] {
      Value element = loadAt(getLaneAddress(start, offsets, lane), stored, 1);
      return Values{vector::InsertOp::create(*this, element, result, lane)};
    })[0];
  return result;
}

Value LoopBuilder::fromStored(Value value, Type element) {
  if (element.isInteger(1))
    return arith::CmpIOp::create(*this, arith::CmpIPredicate::ne, value,
                                 constant(getI8Type(), 0, getLaneCount(value)));
  if (element.isFloat(8) && isElementType(element))
    return decodeByte(value, element);
  if (element.isF16())
    return convert<arith::ExtFOp>(value, getF32Type());
  return element.isBF16() ? widenBits(value) : value;
}

Value LoopBuilder::load(const Memory &memory, const IndexExpr &offset) {
  return fromStored(loadStored(memory, offset), memory.element);
}

Value LoopBuilder::toStored(Value value, Type element) {
  if (element.isInteger(1))
    return convert<arith::ExtUIOp>(value, getI8Type());
  if (element.isFloat(8) && isElementType(element))
    return encodeByte(value, element);
  if (element.isF16())
    return convert<arith::TruncFOp>(value, element);
  if (!element.isBF16())
    return value;
  value = convert<arith::BitcastOp>(value, getI32Type());
  value = apply<arith::ShRUIOp>({value, constant(getI32Type(), 16)});
  return resize(value, getI16Type());
}

void LoopBuilder::store(const Memory &memory, const IndexExpr &offset,
                        Value value) {
  value = toStored(value, memory.element);
  // PTX lets only volatile and atomic stores race.
  bool isVolatile = isGpu && memory.isContended;
  // Lanes can share an address, as in a scatter with one index for them all.
  unsigned width = std::max(getWidth(offset), getLaneCount(value));
  value = splat(value, width);
  std::optional<IndexExpr> base =
      width == getWidth(offset) ? getVectorBase(offset) : std::nullopt;
  if (base && (!mask || width == 1)) {
    LLVM::StoreOp::create(*this, value, getAddress(memory, *base),
                          getAlignment(memory, width), isVolatile);
    return;
  }
  unsigned alignment = getAlignment(memory, 1);
  if (base) {
    LLVM::MaskedStoreOp::create(*this, value, getAddress(memory, *base), mask,
                                alignment);
    return;
  }
  Value offsets = splat(index(offset), width);
  for (unsigned lane : llvm::seq(width))
    when(getLaneMask(lane), [&] {
      Value element = vector::ExtractOp::create(*this, value, lane);
      LLVM::StoreOp::create(*this, element,
                            getLaneAddress(memory, offsets, lane), alignment,
                            isVolatile);
    });
}

void LoopBuilder::accumulate(const Memory &memory, const IndexExpr &offset,
                             BinaryKind kind, Value value) {
  if (!isGpu)
    return store(memory, offset,
                 buildBinary(*this, kind, load(memory, offset), value));
  constexpr auto kRelaxed = LLVM::AtomicOrdering::monotonic;
  Value address = getAddress(memory, offset);
  bool real = isa<FloatType>(memory.element);
  if (kind == BinaryKind::Add) {
    LLVM::AtomicRMWOp::create(
        *this, real ? LLVM::AtomicBinOp::fadd : LLVM::AtomicBinOp::add, address,
        value, kRelaxed, "device");
    return;
  }
  Type word = getIntegerType(memory.element.getIntOrFloatBitWidth());
  auto reinterpret = [&](Value from, Type to) {
    return real ? convert<arith::BitcastOp>(from, to) : from;
  };
  // The first guess is only that, and the exchange corrects it.
  loopWhile(
      {constant(word, 0), constant(getI1Type(), 1)},
      [](ValueRange state) { return state[1]; },
      [&](ValueRange state) {
        Value combined = buildBinary(
            *this, kind, reinterpret(state[0], memory.element), value);
        Value outcome = LLVM::AtomicCmpXchgOp::create(
            *this, address, state[0], reinterpret(combined, word), kRelaxed,
            kRelaxed, "device");
        Value found = LLVM::ExtractValueOp::create(*this, outcome, 0);
        return Values{found,
                      buildCompare(*this, Predicate::Ne, found, state[0])};
      });
}
