//===- SortKeys.cpp - A row's elements as integers in their order ---------===//

#include "SortKeys.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

/// AVX2 compares only signed integers, so a word leaves its sign bit clear.
static constexpr int64_t kWordBits = 63;

static Type getKeyType(ArgsortOp op) {
  unsigned bits = op.getInput().getType().getElementTypeBitWidth();
  return IntegerType::get(op.getContext(), std::max(bits, 32u));
}

SortKeys::SortKeys(CpuEmitter &b, Shape row)
    : b(b), op(cast<ArgsortOp>(b.kernel.dominant)), row(std::move(row)),
      length(getShape(op.getInput()).back()), type(getKeyType(op)),
      width(2 * b.processor.getLanes(type)) {}

/// Floats are ordered as their signs and magnitudes are. Both zeros get one
/// key, and every NaN the one after that of infinity.
static Integer getFloatKey(LoopBuilder &b, Value real, Type type) {
  auto element = cast<FloatType>(getElementTypeOrSelf(real));
  int64_t infinity = APFloat::getInf(element.getFloatSemantics())
                         .bitcastToAPInt()
                         .getSExtValue();
  Integer bits(b, b.convert<arith::BitcastOp>(real, type));
  Integer magnitude = bits & llvm::maxIntN(element.getWidth());
  Integer isNegative = (bits < 0) & (magnitude <= infinity);
  return (bits.like(0) - magnitude)
      .where(isNegative, magnitude.min(infinity + 1));
}

Integer SortKeys::read(const IndexExpr &position) const {
  ArgsortOp sort = op;
  Shape index = row;
  index.push_back(position);
  Value value = b.splat(b.read(sort.getInput(), index), b.getWidth(position));
  Type element = getElementTypeOrSelf(value);
  if (element.isInteger(1))
    value = b.convert<arith::ExtUIOp>(value, type);
  Integer key = isa<FloatType>(element) ? getFloatKey(b, value, type)
                                        : Integer(b, b.resize(value, type));
  return sort.getDescending() ? ~key : key;
}

std::pair<Integer, Integer> SortKeys::findRange() const {
  Value any = b.splat(read(IndexExpr(0)), width);
  Values range =
      b.loopVectors(length, width, {any, any},
                    [&](const IndexExpr &position, ValueRange known) {
                      Integer key = read(position);
                      if (b.mask)
                        key = key.where(b.mask, any);
                      return Values{key.min(known[0]), key.max(known[1])};
                    });
  auto reduce = [&](vector::CombiningKind kind, Value lanes) {
    return Integer(b, vector::ReductionOp::create(b, kind, lanes).getResult())
        .widen();
  };
  Integer least = reduce(vector::CombiningKind::MINSI, range[0]);
  return {least, reduce(vector::CombiningKind::MAXSI, range[1])};
}

Integers SortKeys::visitVector(Integer start, const Integers &inits,
                               Filter passes, Visitor visit) const {
  // The last vector steps back to stay inside the row.
  Integer inside = start.min(length - width);
  Value passed =
      passes(read(b.bind(inside, length - width + 1) + b.getLane(width)));
  passed = LLVM::BitcastOp::create(b, b.getIntegerType(width), passed);
  Integers state = inits;
  state.push_back(Integer(b, passed).count() >> (start - inside));
  state = repeatWhile(
      b, state, [](const Integers &now) { return now.back() != 0; },
      [&](const Integers &now) {
        Integer lanes = now.back();
        Integers next =
            visit(start + b.apply<math::CountTrailingZerosOp>(Value(lanes)),
                  Integers(ArrayRef(now).drop_back()));
        next.push_back(lanes & (lanes - 1));
        return next;
      });
  state.pop_back();
  return state;
}

Integers SortKeys::visitRow(const Integers &inits, Filter passes,
                            Visitor visit) const {
  Integer vectors(b, length.ceilDiv(width));
  return repeatFor(b, vectors.like(0), vectors, inits,
                   [&](Integer vector, const Integers &state) {
                     return visitVector(vector * width, state, passes, visit);
                   });
}

//===----------------------------------------------------------------------===//
// Words
//===----------------------------------------------------------------------===//

/// Whether every key fits a word whole, on every call.
static bool fitsWhole(const SortKeys &keys) {
  return keys.type.isInteger(32) &&
         keys.b.kernel.ranges.isAtMost(keys.length, INT32_MAX);
}

WordPacker::WordPacker(const SortKeys &keys)
    : keys(keys), b(keys.b),
      positionBits(Integer(b, keys.length - 1).getBitWidth()),
      positionMask((Integer(b, 1) << positionBits) - 1), least(b, INT32_MIN),
      dropped(b, 0) {
  if (fitsWhole(keys))
    return;
  Integer keyBits(b, 32);
  // Most i64 are small, and then fit.
  if (keys.type.isInteger(64)) {
    auto [low, high] = keys.findRange();
    least = low;
    keyBits = (high - low).getBitWidth();
  }
  dropped = (keyBits + positionBits - kWordBits).max(0);
}

/// Bits that overflow are those which a run of ties has in common.
Integer WordPacker::pack(Integer key, Integer position,
                         Integer droppedBits) const {
  Integer high = ((key.widen() - least) >> droppedBits) << positionBits;
  return (high & INT64_MAX) | position;
}

/// Widens a range of ordered places to all the words that tie with its ends.
std::pair<Integer, Integer> WordPacker::gatherTies(const Words &words,
                                                   Integer size, Integer first,
                                                   Integer last) const {
  Integer low = words.load(first) & ~positionMask;
  Integer high = words.load(last - 1) | positionMask;
  Integer zero(b, 0);
  Integers ends = repeatFor(
      b, zero, size, {zero, zero}, [&](Integer place, const Integers &counts) {
        Integer word = words.load(place);
        return Integers{counts[0] + (word < low).count(),
                        counts[1] + (word <= high).count()};
      });
  b.when(ends[1] - ends[0] > last - first,
         [&] { words.order(size, ends[0], ends[1]); });
  return {ends[0], ends[1]};
}

/// Finds the words from `begin` on whose keys differ only in their `unordered`
/// lowest bits, and orders them by all but `left` of those. Gives their end.
Integer WordPacker::orderRun(const Words &words, Integer begin, Integer limit,
                             Integer unordered, Integer left) const {
  auto getDistance = [&](Integer place) {
    return keys.read(getPosition(words.load(place))).widen() - least;
  };
  Integer head = getDistance(begin), zero(b, 0);
  Integers run = repeatWhile(
      b, {begin + 1, zero},
      [&](const Integers &state) {
        Integer changes = getDistance(state[0].min(limit - 1)) ^ head;
        return (state[0] < limit) & ((changes >> unordered) == 0);
      },
      [&](const Integers &state) {
        return Integers{state[0] + 1,
                        state[1] | (getDistance(state[0]) ^ head)};
      });
  Integer end = run[0];
  auto repack = [&](Integer droppedBits) {
    repeatFor(b, begin, end, {}, [&](Integer place, const Integers &) {
      Integer position = getPosition(words.load(place));
      words.store(place, pack(keys.read(position), position, droppedBits));
      return Integers();
    });
  };
  b.when(run[1] != 0, [&] {
    Integer size = end - begin;
    repack(left);
    words.dropFront(begin).order(size, zero, size);
    // They may yet be compared with words of other runs.
    repack(dropped);
  });
  return end;
}

void WordPacker::order(const Words &words, Integer size, Integer first,
                       Integer last) const {
  words.order(size, first, last);
  if (fitsWhole(keys))
    return;
  b.when(dropped > 0, [&] {
    std::pair<Integer, Integer> ends = gatherTies(words, size, first, last);
    // One round is enough for a row of up to 2^31 elements.
    auto round = [&](const Integers &unordered) {
      Integer left = (unordered[0] + positionBits - kWordBits).max(0);
      repeatWhile(
          b, {ends.first},
          [&](const Integers &place) { return place[0] < ends.second; },
          [&](const Integers &place) {
            return Integers{
                orderRun(words, place[0], ends.second, unordered[0], left)};
          });
      return Integers{left};
    };
    repeatWhile(
        b, {dropped},
        [](const Integers &unordered) { return unordered[0] > 0; }, round);
  });
}
