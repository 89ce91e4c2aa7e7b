//===- FractionalPooling.cpp - The rule for pools with given offsets ------===//

#include "AtenCall.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace graft;

/// Each plane has windows of its own, which follow from its sample for each
/// dimension.
static AtenRule poolFractionally(int64_t count) {
  return [=](AtenCall &call) {
    Type i64 = call.getI64Type();
    Formula input = call.tensor("self", count + 1);
    Formula samples = call.tensor("random_samples", 3);
    SmallVector<int64_t> window = call.constants("kernel_size", count, {});
    Shape from = getShape(input), shape = call.getResultShape();
    if (call.isDeclined() || shape.size() != from.size())
      return call.decline("it changes the rank");
    int64_t rank = getRank(input), first = rank - count;
    Shape planes(ArrayRef(from).take_front(first)), taps = shape;
    planes.append(count + 1, 1);
    taps.push_back(computeProduct(window));

    if (first == 1)
      samples = call.of(call.slice(samples, 0, 0, 1));

    SmallVector<Value> indices;
    for (int64_t dim : llvm::seq(first))
      indices.push_back(call.iota(taps, dim));
    Formula tap = call.of(call.iota(taps, rank)), flat = tap.like(0);
    for (auto [dim, size, step] :
         llvm::enumerate(window, computeStrides(window))) {
      auto own = static_cast<int64_t>(dim);
      IndexExpr room = from[first + own] - size, last = shape[first + own] - 1;
      // The samples of an image are for its width first.
      Formula sample = call.of(call.reshape(
          call.slice(samples, 2, count == 2 ? 1 - own : own, 1), planes));
      Formula pitch = sample.like(room) / last,
              place = call.of(call.iota(taps, first + own));
      Formula start =
          ((place.to(sample.getElement()) + sample) * pitch).to(i64) -
          (sample * pitch).to(i64);
      indices.push_back(start.where(place != last, room) + tap / step % size);
      flat = flat * from[first + own] + indices.back();
    }
    Formula values = call.of(call.gather(input, indices));
    Value peak = call.reduceKeeping(BinaryKind::Max, values, rank);
    // The first of the greatest wins, but the last NaN.
    Formula lastNan = call.of(
        call.reduce(BinaryKind::Max, flat.where(values.isNan(), -1), rank));
    call.give(1, lastNan.where(
                     lastNan >= 0,
                     call.reduce(BinaryKind::Min,
                                 flat.where(values == peak, INT64_MAX), rank)));
    return call.finish(peak);
  };
}

void graft::addFractionalPoolingRules(AtenRules &rules) {
  rules.add("fractional_max_pool2d", poolFractionally(2));
  rules.add("fractional_max_pool3d", poolFractionally(3));
}
