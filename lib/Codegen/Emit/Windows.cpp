//===- Windows.cpp - Pooling and direct convolution, by element -----------===//

#include "graft/Codegen/Emit/ElementEmitter.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace graft;

Value ElementEmitter::forEachTap(
    ArrayRef<int64_t> window, Value start,
    function_ref<Value(const Shape &, Value)> add) {
  constexpr int64_t kMaxUnrolled = 9;
  Shape tap;
  std::function<Value(Value)> descend = [&](Value running) {
    if (tap.size() == window.size())
      return add(tap, running);
    auto step = [&](const IndexExpr &position, ValueRange before) {
      tap.push_back(position);
      Value after = splat(descend(before[0]), getLaneCount(start));
      tap.pop_back();
      return Values{after};
    };
    int64_t size = window[tap.size()];
    if (computeProduct(window.drop_front(tap.size())) > kMaxUnrolled)
      return loop(size, running, step)[0];
    for (int64_t position : llvm::seq(size))
      running = step(position, running)[0];
    return running;
  };
  return descend(start);
}

template <typename Op>
Value ElementEmitter::readTap(Op op, Shape index, size_t first, Index tap,
                              Value filler) {
  Shape sizes = getShape(op.getInput()), counts = getShape(op.getType());
  Value inside;
  for (size_t dim : llvm::seq(op.getWindow().size())) {
    auto getPosition = [&](const IndexExpr &window, const IndexExpr &offset) {
      return window * op.getStride()[dim] + offset * op.getDilation()[dim] -
             op.getPadding()[dim];
    };
    std::optional<int64_t> known = tap[dim].getConstant();
    IndexExpr &position = index[first + dim];
    const IndexExpr &size = sizes[first + dim];
    position = getPosition(position, tap[dim]);
    if (kernel.ranges.isAtMost(0, getPosition(0, known.value_or(0))) &&
        kernel.ranges.isAtMost(
            getPosition(counts[first + dim] - 1,
                        known.value_or(op.getWindow()[dim] - 1)),
            size - 1))
      continue;
    position = confine(position, size, inside);
  }
  Value element = extract(op.getInput(), index);
  return inside ? apply<arith::SelectOp>({inside, element, filler}) : element;
}

Value ElementEmitter::evaluatePool(PoolOp pool, Index index) {
  Type stored = pool.getType().getElementType(),
       element = getComputeType(stored);
  Value neutral = arith::ConstantOp::create(
      *this, getNeutralElement(pool.getKind(), element));
  unsigned width = getIndexWidth(index);
  Value result = forEachTap(
      pool.getWindow(), splat(neutral, width),
      [&](const Shape &tap, Value running) {
        return buildBinary(
            *this, pool.getKind(), running,
            splat(readTap(pool, Shape(index), 0, tap, neutral), width));
      });
  return stored == element ? result : roundTo(result, stored);
}

Value ElementEmitter::evaluateConvolution(ChannelsLastConvolutionOp convolution,
                                          Index index) {
  ArrayRef<int64_t> weight = convolution.getWeight().getType().getShape();
  SmallVector<int64_t> window(convolution.getWindow());
  int64_t channels = weight[0] / computeProduct(window);
  window.push_back(channels);
  IndexExpr group =
      index.back().floorDiv(weight[1] / convolution.getGroupsAttr().getInt());
  Shape strides = getContiguousStrides(Shape(window.begin(), window.end()));
  Value zero = constant(convolution.getType().getElementType(), 0);
  return forEachTap(window, splat(zero, getIndexWidth(index)),
                    [&](const Shape &tap, Value sum) {
                      Shape source(index);
                      source.back() = group * channels + tap.back();
                      Value input = readTap(convolution, source, 1, tap, zero);
                      Value factor =
                          read(convolution.getWeight(),
                               {linearize(tap, strides), index.back()});
                      return apply<LLVM::FMulAddOp>({input, factor, sum});
                    });
}
