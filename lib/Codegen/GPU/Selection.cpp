//===- Selection.cpp - The first positions of a sort, on CUDA -------------===//
//
// Each element has a rank: an unsigned integer with its key above its position,
// so no two are equal. Radix selection finds the last rank that is wanted, a
// byte at a time, and stops once a whole bucket is wanted.
//
//===----------------------------------------------------------------------===//

#include "Selection.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

static constexpr int64_t kDigitBits = 8, kBuckets = 1 << kDigitBits;

namespace {
class Selector {
public:
  Selector(GpuEmitter &b, ArrayRef<IndexExpr> row);
  void run();

private:
  Value getRank(const IndexExpr &position);
  /// Visits this thread's elements whose ranks, shifted right, are at most
  /// `span` above `first`. It passes their positions and that distance.
  void forEachMatch(Value shift, Value first, Value span,
                    function_ref<void(const IndexExpr &, Value)> body);
  /// Adds one to a count, and gives what it was.
  Value count(const IndexExpr &bucket);
  /// Takes the state one digit further: the shift, the digits so far, how many
  /// ranks that have them are wanted, and whether any are not.
  Values refine(ValueRange state);

  GpuEmitter &b;
  ArgsortOp op;
  Shape row;
  IndexExpr length;
  Type countType;
  unsigned keyBits, positionBits;
  Type rankType;
  /// The count of each bucket, and what `refine` has found.
  Memory counts, found;
};
} // namespace

Selector::Selector(GpuEmitter &b, ArrayRef<IndexExpr> row)
    : b(b), op(cast<ArgsortOp>(b.kernel.dominant)), row(row),
      length(getShape(op.getInput()).back()), countType(b.index(0).getType()),
      keyBits(8 * getElementBytes(getComputeType(
                      op.getInput().getType().getElementType()))),
      positionBits(llvm::alignTo(
          llvm::bit_width<uint64_t>(
              b.kernel.ranges.getMaximum(length).value_or(INT64_MAX)),
          kDigitBits)),
      rankType(b.getIntegerType(keyBits + positionBits <= 64 ? 64 : 128)),
      counts(b.allocateShared(countType, kBuckets)),
      found(b.allocateShared(countType, 3)) {}

Value Selector::getRank(const IndexExpr &position) {
  Shape index = row;
  index.push_back(position);
  Value key = b.read(op.getInput(), index);
  Type type = key.getType(), word = b.getIntegerType(keyBits);
  auto bits = [&](const APInt &value) -> Value {
    return arith::ConstantOp::create(b, b.getIntegerAttr(word, value));
  };
  Value ones = bits(APInt::getAllOnes(keyBits));
  Value sign = bits(APInt::getSignMask(keyBits));
  if (isa<FloatType>(type)) {
    // Both zeros are equal, and every NaN is the greatest.
    Value zero = b.constant(type, 0);
    Value number = b.convert<arith::BitcastOp>(
        b.select(buildCompare(b, Predicate::Eq, key, zero), zero, key), word);
    number = b.apply<arith::XOrIOp>(
        {number,
         b.select(buildCompare(b, Predicate::Lt, key, zero), ones, sign)});
    key = b.select(buildCompare(b, Predicate::Eq, key, key), number, ones);
  } else {
    key = type.isInteger(1) ? b.convert<arith::ExtUIOp>(key, word)
                            : b.apply<arith::XOrIOp>({key, sign});
  }
  if (op.getDescending())
    key = b.apply<arith::XOrIOp>({key, ones});
  return b.apply<arith::OrIOp>(
      {b.apply<arith::ShLIOp>({b.convert<arith::ExtUIOp>(key, rankType),
                               b.index(positionBits, rankType)}),
       b.resize(b.index(position), rankType)});
}

void Selector::forEachMatch(Value shift, Value first, Value span,
                            function_ref<void(const IndexExpr &, Value)> body) {
  constexpr int64_t kLoadsInFlight = 8;
  int64_t threads = b.launchShape.threads;
  b.forEach(length.ceilDiv(threads * kLoadsInFlight),
            [&](const IndexExpr &round) {
              Shape positions;
              Values ranks;
              for (int64_t turn : llvm::seq(kLoadsInFlight)) {
                positions.push_back((round * kLoadsInFlight + turn) * threads +
                                    b.thread);
                ranks.push_back(getRank(b.clamp(positions.back(), length)));
              }
              for (auto [position, rank] : llvm::zip(positions, ranks)) {
                Value distance = b.apply<arith::SubIOp>(
                    {b.apply<arith::ShRUIOp>({rank, shift}), first});
                Value matches = arith::CmpIOp::create(
                    b, arith::CmpIPredicate::ule, distance, span);
                b.when(b.both(b.isBelow(position, length), matches),
                       [&, position = position] { body(position, distance); });
              }
            });
}

Value Selector::count(const IndexExpr &bucket) {
  return LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add,
                                   b.getAddress(counts, bucket), b.index(1),
                                   LLVM::AtomicOrdering::monotonic, "block");
}

Values Selector::refine(ValueRange state) {
  Value digitBits = b.index(kDigitBits, rankType), wanted = state[2];
  Value shift = b.apply<arith::SubIOp>({state[0], digitBits});
  Value first = b.apply<arith::ShLIOp>({state[1], digitBits});
  b.forEachPoint(IndexExpr(kBuckets), [&](const Shape &bucket) {
    b.store(counts, bucket[0], b.index(0));
  });
  b.barrier();
  forEachMatch(shift, first, b.index(kBuckets - 1, rankType),
               [&](const IndexExpr &, Value digit) {
                 count(b.bind(b.resize(digit, countType), kBuckets));
               });
  b.barrier();
  b.forEachPoint(IndexExpr(kBuckets), [&](const Shape &bucket) {
    Value left = b.loop(0, bucket[0], kBuckets, wanted,
                        [&](const IndexExpr &lower, ValueRange before) {
                          return Values{b.apply<arith::SubIOp>(
                              {before[0], b.load(counts, lower)})};
                        })[0];
    Value size = b.load(counts, bucket[0]);
    b.when(b.both(buildCompare(b, Predicate::Lt, b.index(0), left),
                  buildCompare(b, Predicate::Le, left, size)),
           [&] {
             b.store(found, 0, b.index(bucket[0]));
             b.store(found, 1, left);
             b.store(found, 2, size);
           });
  });
  b.barrier();
  Value left = b.load(found, 1);
  return {shift,
          b.apply<arith::OrIOp>({first, b.resize(b.load(found, 0), rankType)}),
          left, buildCompare(b, Predicate::Lt, left, b.load(found, 2))};
}

void Selector::run() {
  IndexExpr wanted = getShape(op.getType()).back();
  Values state = b.loopWhile(
      {b.index(keyBits + positionBits, rankType), b.index(0, rankType),
       b.index(wanted), b.constant(b.getI1Type(), 1)},
      [](ValueRange now) { return now[3]; },
      [&](ValueRange now) { return refine(now); });
  b.when(b.isBelow(b.thread, 1), [&] { b.store(counts, 0, b.index(0)); });
  b.barrier();
  forEachMatch(state[0], b.index(0, rankType), state[1],
               [&](const IndexExpr &position, Value) {
                 Shape index = row;
                 index.push_back(b.bind(count(0), wanted));
                 b.storeResult(index, b.index(position, b.getI64Type()));
               });
  b.barrier();
}

void graft::selectFirst(GpuEmitter &b, ArrayRef<IndexExpr> row) {
  b.when(b.isBelow(0, getShape(b.kernel.results[0]).back()),
         [&] { Selector(b, row).run(); });
}
