//===- Sort.cpp - Sorts, top-k and selection on the CPU -------------------===//
//
// A task takes a row, and has no memory but its result and a bounded stack.
// That decides among the methods, at run time where the sizes are not fixed.
//
//===----------------------------------------------------------------------===//

#include "SortKeys.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;

/// A row of up to so many elements is ranked by counting.
static constexpr int64_t kMaxCounted = 16;
/// The most words on the stack, which take 256 KiB.
static constexpr int64_t kMaxCandidates = 32 << 10;
/// Room for candidates beyond twice the wanted ones, so that a few of those are
/// not selected too often. It is more than a vector of keys.
static constexpr int64_t kSpareCandidates = 128;

namespace {
class RowSorter {
public:
  RowSorter(CpuEmitter &b, Shape row)
      : b(b), ranges(b.kernel.ranges), keys(b, std::move(row)),
        length(keys.length), last(getShape(keys.op.getType()).back()),
        count(getShape(b.kernel.results[0]).back()), first(last - count) {}
  void emit();

private:
  Shape at(const IndexExpr &place) const {
    Shape index = keys.row;
    index.push_back(place);
    return index;
  }
  Words getResult() const;
  /// An array for `size` words, where that is at most `limit`.
  Words allocate(const IndexExpr &size, int64_t limit) const;
  /// Emits only the arm that the ranges leave possible.
  void ifAtMost(const IndexExpr &size, int64_t limit,
                function_ref<void()> within, function_ref<void()> beyond) const;

  void rankByCounting() const;
  void selectOnStack(const IndexExpr &room) const;
  Integers refill(const WordPacker &packer, const Words &words,
                  const IndexExpr &room, Integer next) const;
  void sortInResult() const;
  void collectInResult(const WordPacker &packer, const Words &words) const;
  void selectOne() const;
  void packFront(const WordPacker &packer, const Words &words,
                 const IndexExpr &size) const;
  /// Stores the positions of the wanted places.
  void storePositions(const WordPacker &packer, const Words &words) const;

  CpuEmitter &b;
  const SymbolRanges &ranges;
  SortKeys keys;
  /// The result has `count` places of the sorted row, from `first` to `last`.
  /// They are all that the op gives, or the last alone.
  IndexExpr length, last, count, first;
};
} // namespace

Words RowSorter::getResult() const {
  ElementEmitter::Place front = b.locateEpilogue(at(0)).front();
  return {b,
          {b.getAddress(front.memory, front.offset), b.getI64Type()},
          b.locateEpilogue(at(1)).front().offset - front.offset};
}

Words RowSorter::allocate(const IndexExpr &size, int64_t limit) const {
  int64_t most = std::min(ranges.getMaximum(size).value_or(limit), limit);
  return {b, b.allocate(b.getI64Type(), most)};
}

void RowSorter::ifAtMost(const IndexExpr &size, int64_t limit,
                         function_ref<void()> within,
                         function_ref<void()> beyond) const {
  if (ranges.isAtMost(size, limit))
    return within();
  if (ranges.isAtMost(limit + 1, size))
    return beyond();
  Integer fits = Integer(b, size) <= limit;
  b.when(fits, within);
  b.when(~fits, beyond);
}

/// The row is one vector, and an element's place is the number of those that go
/// before it.
void RowSorter::rankByCounting() const {
  auto width = static_cast<unsigned>(llvm::PowerOf2Ceil(std::clamp<int64_t>(
      ranges.getMaximum(length).value_or(kMaxCounted), 2, kMaxCounted)));
  Memory all = b.allocate(keys.type, width);
  Memory places = b.allocate(keys.type, width);
  Words positions = allocate(length, kMaxCounted);
  IndexExpr lane = b.getLane(width);
  b.forEachVector(length, width, [&](const IndexExpr &position) {
    Integer own = keys.read(position);
    llvm::SaveAndRestore allLanes(b.mask, Value());
    b.store(all, lane, own);
    auto countOne = [&](const IndexExpr &other, ValueRange before) {
      Integer key(b, b.load(all, other));
      Integer precedes =
          (key < own) | ((key == own) & (own.like(other) < lane));
      Integer place(b, before[0]);
      return LoopBuilder::Values{(place + 1).where(precedes, place)};
    };
    b.store(places, lane,
            b.loop(length, b.constant(keys.type, 0, width), countOne)[0]);
  });
  b.forEach(length, [&](const IndexExpr &position) {
    positions.store(Integer(b, b.load(places, position)).widen(),
                    {b, position});
  });
  b.forEach(count, [&](const IndexExpr &place) {
    b.storeResult(at(place), positions.load({b, first + place}));
  });
}

void RowSorter::packFront(const WordPacker &packer, const Words &words,
                          const IndexExpr &size) const {
  b.forEachVector(size, b.processor.getLanes(b.getI64Type()),
                  [&](const IndexExpr &position) {
                    words.store(position, packer.pack(position));
                  });
}

void RowSorter::storePositions(const WordPacker &packer,
                               const Words &words) const {
  b.forEach(count, [&](const IndexExpr &place) {
    b.storeResult(at(place),
                  packer.getPosition(words.load({b, first + place})));
  });
}

/// Keeps the best words, and adds the elements from `next` on that beat the
/// worst of them until there is no room. Gives the size, and the new `next`.
Integers RowSorter::refill(const WordPacker &packer, const Words &words,
                           const IndexExpr &room, Integer next) const {
  Integer worst = keys.read(packer.getPosition(words.load({b, last - 1})));
  auto append = [&](Integer position, const Integers &size) {
    words.store(size[0], packer.pack(position));
    return Integers{size[0] + 1};
  };
  return repeatWhile(
      b, {{b, last}, next},
      [&](const Integers &state) {
        return (state[0] <= room - keys.width) & (state[1] < length);
      },
      [&](const Integers &state) {
        Integers size = keys.visitVector(
            state[1], {state[0]}, [&](Integer lanes) { return lanes < worst; },
            append);
        return Integers{size[0], state[1] + keys.width};
      });
}

/// Each selection makes room for as many new candidates as it keeps, so the
/// time is linear even if every element beats those before it.
void RowSorter::selectOnStack(const IndexExpr &room) const {
  WordPacker packer(keys);
  Words words = allocate(room, kMaxCandidates);
  packFront(packer, words, room);
  Integer size(b, room), from(b, first), to(b, last);
  if (room == length) {
    packer.order(words, size, from, to);
    return storePositions(packer, words);
  }
  repeatWhile(
      b, {size, size, {b, b.constant(b.getI1Type(), 1)}},
      [](const Integers &state) { return state[2]; },
      [&](const Integers &state) {
        Integer goesOn = state[1] < length;
        packer.order(words, state[0], (to - 1).where(goesOn, from), to);
        Integers next = refill(packer, words, room, state[1]);
        next.push_back(goesOn);
        return next;
      });
  storePositions(packer, words);
}

/// Of the elements that tie with the last wanted one, the earliest count.
void RowSorter::collectInResult(const WordPacker &packer,
                                const Words &words) const {
  std::pair<Integer, Integer> found = selectByRadix(keys, {b, last - 1});
  Value worst = b.resize(found.first, keys.type);
  keys.visitRow(
      {{b, 0}, found.second}, [&](Integer lanes) { return lanes <= worst; },
      [&](Integer position, const Integers &state) {
        Integer ties = keys.read(position) == worst;
        Integer counts = ~ties | (state[1] >= 0);
        b.when(counts, [&] { words.store(state[0], packer.pack(position)); });
        return Integers{state[0] + counts.count(), state[1] - ties.count()};
      });
}

void RowSorter::sortInResult() const {
  WordPacker packer(keys);
  Words words = getResult();
  if (count == length)
    packFront(packer, words, length);
  else
    collectInResult(packer, words);
  Integer size(b, count);
  packer.order(words, size, size.like(0), size);
  storePositions(packer, words);
}

void RowSorter::selectOne() const {
  std::pair<Integer, Integer> found = selectByRadix(keys, {b, first});
  Value wanted = b.resize(found.first, keys.type);
  keys.visitRow(
      {found.second}, [&](Integer lanes) { return lanes == wanted; },
      [&](Integer position, const Integers &ahead) {
        b.when(ahead[0] == 0, [&] { b.storeResult(at(0), position); });
        return Integers{ahead[0] - 1};
      });
}

void RowSorter::emit() {
  auto sortLong = [&] {
    if (count == length && getResult().isContiguous())
      return sortInResult();
    IndexExpr most = last * 2 + kSpareCandidates;
    IndexExpr room =
        ranges.isAtMost(length, most) ? length : IndexExpr::min(length, most);
    ifAtMost(
        room, kMaxCandidates, [&] { selectOnStack(room); },
        [&] { first == 0 ? sortInResult() : selectOne(); });
  };
  b.when(ranges.isAtMost(1, count) ? Value() : b.isBelow(0, count), [&] {
    ifAtMost(length, kMaxCounted, [&] { rankByCounting(); }, sortLong);
  });
}

IndexExpr graft::emit(CpuEmitter &b, schedule::CpuSortAttr) {
  Shape rows = getShape(b.kernel.results[0]);
  if (rows.pop_back_val() == 0)
    return 0;
  return b.forEachTask(rows,
                       [&](Shape row) { RowSorter(b, std::move(row)).emit(); });
}
