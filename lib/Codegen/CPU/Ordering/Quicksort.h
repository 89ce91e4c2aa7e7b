//===- Quicksort.h - Sorts and selects among words in place -----*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_ORDERING_QUICKSORT_H
#define GRAFT_LIB_CODEGEN_CPU_ORDERING_QUICKSORT_H

#include "../CpuEmitter.h"
#include "Integer.h"

namespace graft {

/// An array of i64.
class Words {
public:
  /// A register holds `lanes` words.
  Words(LoopBuilder &b, const Memory &memory, unsigned lanes,
        const IndexExpr &stride)
      : b(b), memory(memory), lanes(lanes), stride(stride) {}
  Words(CpuEmitter &b, const Memory &memory, const IndexExpr &stride = 1)
      : Words(b, memory, b.processor.getLanes(b.getI64Type()), stride) {}

  Integer load(Integer place, unsigned width = 1) const {
    return {b, b.load(memory, getOffset(place, width))};
  }
  /// A vector goes to the places from `place` on.
  void store(Integer place, Integer word) const {
    b.store(memory, getOffset(place, getLaneCount(word)), word);
  }
  void store(const IndexExpr &place, Integer word) const {
    b.store(memory, place * stride, word);
  }
  Words dropFront(Integer count) const {
    return {b,
            {b.getAddress(memory, getOffset(count, 1)), memory.element},
            lanes,
            stride};
  }
  bool isContiguous() const { return stride == 1; }

  /// Gives the places from `first` to `last`, of which there must be one, the
  /// words that a sort of all `size` would. Lesser words come before them and
  /// greater ones after. The words must all differ, and none may be negative.
  void order(Integer size, Integer first, Integer last) const;

  /// Moves the words of a part that exceed the pivot to its back, and says
  /// where they start.
  Integer partition(Integer begin, Integer end, Integer pivot) const;
  /// The shortest part that it takes.
  static constexpr int64_t kLeastPartitioned = 32;

private:
  mlir::ModuleOp getModule() const {
    return b.getBlock()->getParentOp()->getParentOfType<mlir::ModuleOp>();
  }
  Integer partitionBlocks(Integer begin, Integer end, Integer pivot) const;
  IndexExpr getOffset(Integer place, unsigned width) const {
    IndexExpr first = asIndex(b, place);
    return (width == 1 ? first : first + b.getLane(width)) * stride;
  }

  LoopBuilder &b;
  Memory memory;
  unsigned lanes;
  IndexExpr stride;
};

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_ORDERING_QUICKSORT_H
