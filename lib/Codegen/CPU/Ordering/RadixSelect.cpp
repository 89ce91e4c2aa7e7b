//===- RadixSelect.cpp - Finds a key by its place, without storing any ----===//
//
// Each pass cuts the range that the key lies in into equal buckets, counts the
// keys in each, and keeps the bucket that holds the place.
//
//===----------------------------------------------------------------------===//

#include "SortKeys.h"

using namespace mlir;
using namespace graft;

/// The counts fit the first-level cache, and 32 bits take three passes.
static constexpr int64_t kBucketBits = 11, kBuckets = 1 << kBucketBits;

/// The bucket that holds a place, and the place within that bucket.
static Integers findBucket(LoopBuilder &b, const Words &counts, Integer place) {
  return repeatWhile(
      b, {place.like(0), place},
      [&](const Integers &state) { return counts.load(state[0]) <= state[1]; },
      [&](const Integers &state) {
        return Integers{state[0] + 1, state[1] - counts.load(state[0])};
      });
}

std::pair<Integer, Integer> graft::selectByRadix(const SortKeys &keys,
                                                 Integer place) {
  CpuEmitter &b = keys.b;
  Words counts(b, b.allocate(b.getI64Type(), kBuckets));
  // The range is from `low` to `low + span`, where the span is unsigned.
  auto narrow = [&](const Integers &state) {
    Integer low = state[0], span = state[1];
    Integer shift = (span.getBitWidth() - kBucketBits).max(0);
    b.forEach(kBuckets,
              [&](const IndexExpr &bucket) { counts.store(bucket, {b, 0}); });
    keys.visitRow(
        {},
        [&](Integer lanes) {
          return (lanes - b.resize(low, keys.type))
              .compare(Integer::Test::ule, b.resize(span, keys.type));
        },
        [&](Integer position, const Integers &) {
          Integer bucket = (keys.read(position).widen() - low) >> shift;
          counts.store(bucket, counts.load(bucket) + 1);
          return Integers();
        });
    Integers found = findBucket(b, counts, state[2]);
    Integer skipped = found[0] << shift, whole = (low.like(1) << shift) - 1;
    return Integers{low + skipped, whole.apply<arith::MinUIOp>(span - skipped),
                    found[1]};
  };
  auto [least, greatest] = keys.findRange();
  Integers found = repeatWhile(
      b, {least, greatest - least, place},
      [](const Integers &state) { return state[1] != 0; }, narrow);
  return {found[0], found[2]};
}
