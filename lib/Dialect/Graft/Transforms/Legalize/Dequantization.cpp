//===- Dequantization.cpp - The rule for torchao's integers ---------------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

/// This is kept whole only for the range that it declares, which is all that
/// tells 4 bits in a byte from 8. A clamp says that in typed ops.
static Value dequantize(AtenCall &call) {
  Formula input = call.tensor("input");
  Shape block = call.integers("block_size"), whole = getShape(input);
  if (block.size() != whole.size() || llvm::is_contained(block, 0))
    return call.decline("its blocks do not fit its input");
  auto least = static_cast<int64_t>(call.number("quant_min", INT8_MIN));
  auto most = static_cast<int64_t>(call.number("quant_max", INT8_MAX));
  if (input.getElement().isInteger(8) && least >= -8 && most <= 7)
    input = input.apply(BinaryKind::Max, least).apply(BinaryKind::Min, most);

  Shape blocks, corners;
  for (auto [size, extent] : llvm::zip(whole, block)) {
    blocks.append({size.floorDiv(extent), extent});
    corners.append({size.floorDiv(extent), 1});
  }
  Type element = call.getResultElement();
  Formula steps = call.of(call.reshape(input, blocks)).to(element);
  if (call.has("zero_point"))
    steps =
        steps -
        call.convert(call.reshape(call.tensor("zero_point"), corners), element);
  Value scales = call.reshape(call.tensor("scale"), corners);
  if (Type own = getElementTypeOrSelf(scales); own != element)
    steps = steps.to(own.isF64() ? own : getComputeType(element));
  Formula values = steps * call.convert(scales, steps.getElement());
  return call.reshape(values.to(element), whole);
}

void graft::addDequantizationRules(AtenRules &rules) {
  rules.try_emplace("torchao.dequantize_affine.default", dequantize);
}
