//===- SortKeys.h - A row's elements as integers in their order -*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_ORDERING_SORTKEYS_H
#define GRAFT_LIB_CODEGEN_CPU_ORDERING_SORTKEYS_H

#include "Quicksort.h"

namespace graft {

/// One row of a sort's input. An element's key is an i32 or an i64, which is
/// less than another's exactly if the element must go first.
class SortKeys {
public:
  SortKeys(CpuEmitter &b, Shape row);

  Integer read(const IndexExpr &position) const;
  Integer read(Integer position) const {
    return read(b.bind(position, length));
  }
  /// The least key and the greatest, as i64. The row must not be empty.
  std::pair<Integer, Integer> findRange() const;

  using Filter = llvm::function_ref<Integer(Integer keys)>;
  using Visitor =
      llvm::function_ref<Integers(Integer position, const Integers &)>;
  /// Visits in order those of the `width` positions from `start` that exist and
  /// whose keys pass. The row must have at least `width` elements.
  Integers visitVector(Integer start, const Integers &inits, Filter passes,
                       Visitor visit) const;
  /// Likewise for the whole row.
  Integers visitRow(const Integers &inits, Filter passes, Visitor visit) const;

  CpuEmitter &b;
  ArgsortOp op;
  const Shape row;
  const IndexExpr length;
  /// The type of a key, and how many are read at once.
  const mlir::Type type;
  const unsigned width;
};

/// Packs an element into a word, with its key above its position. So words all
/// differ, any sort of them is stable, and it need not look at the input.
///
/// Where both do not fit, a word lacks the key's lowest bits. `order` then
/// reads those for the words that tie without them.
class WordPacker {
public:
  /// The row must not be empty.
  explicit WordPacker(const SortKeys &keys);

  template <typename Position>
  Integer pack(const Position &position) const {
    return pack(keys.read(position), {b, position}, dropped);
  }
  Integer getPosition(Integer word) const { return word & positionMask; }
  /// `Words::order`, by whole keys.
  void order(const Words &words, Integer size, Integer first,
             Integer last) const;

private:
  Integer pack(Integer key, Integer position, Integer droppedBits) const;
  std::pair<Integer, Integer> gatherTies(const Words &words, Integer size,
                                         Integer first, Integer last) const;
  Integer orderRun(const Words &words, Integer begin, Integer limit,
                   Integer unordered, Integer left) const;

  const SortKeys &keys;
  CpuEmitter &b;
  Integer positionBits, positionMask;
  /// A word holds the key's distance from `least`, but for `dropped` bits.
  Integer least, dropped;
};

/// The key of the element that a sort would put at `place`, as an i64, and how
/// many elements with that same key it would put before. It takes a few passes
/// over a row of at least `keys.width` elements, and fixed memory.
std::pair<Integer, Integer> selectByRadix(const SortKeys &keys, Integer place);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_ORDERING_SORTKEYS_H
