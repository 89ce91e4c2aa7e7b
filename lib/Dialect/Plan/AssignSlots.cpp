//===- AssignSlots.cpp - Let scratch buffers share memory -----------------===//

#include "graft/Dialect/Graft/IR/Signature.h"
#include "graft/Dialect/Plan/Plan.h"

namespace graft::plan {
#define GEN_PASS_DEF_ASSIGNSLOTS
#include "graft/Dialect/Plan/Passes.h.inc"
} // namespace graft::plan

using namespace mlir;
using namespace graft;

namespace {
class Slots {
public:
  /// The smallest free slot that holds `bytes`, or else the largest. Among
  /// equals it is the one freed last, which is likely still in cache.
  unsigned take(int64_t bytes) {
    auto cost = [&](unsigned slot) {
      return std::pair(sizes[slot] < bytes, std::abs(sizes[slot] - bytes));
    };
    auto best = std::min_element(
        free.rbegin(), free.rend(),
        [&](unsigned lhs, unsigned rhs) { return cost(lhs) < cost(rhs); });
    if (best == free.rend()) {
      sizes.push_back(bytes);
      return sizes.size() - 1;
    }
    unsigned slot = *best;
    llvm::erase(free, slot);
    sizes[slot] = std::max(sizes[slot], bytes);
    return slot;
  }

  void release(unsigned slot) { free.push_back(slot); }

private:
  SmallVector<int64_t> sizes;
  SmallVector<unsigned> free;
};

struct AssignSlots : plan::impl::AssignSlotsBase<AssignSlots> {
  void runOnOperation() override {
    plan::ProgramOp program = getOperation();
    SymbolRanges ranges(program.getSymbols());
    Slots slots;
    DenseMap<Operation *, size_t> usesLeft;
    auto getScratch = [](Value buffer) {
      auto alloc = buffer.getDefiningOp<plan::AllocOp>();
      return alloc && alloc.getLifetime() == plan::Lifetime::Scratch
                 ? alloc
                 : plan::AllocOp();
    };
    program.walk([&](Operation *step) {
      for (Value buffer : step->getOperands()) {
        plan::AllocOp alloc = getScratch(buffer);
        if (!alloc || !usesLeft.try_emplace(alloc, buffer.getNumUses()).second)
          continue;
        RankedTensorType tensor = alloc.getType().getTensor();
        alloc.setSlot(slots.take(
            ranges.getHint(IndexExpr::product(getShape(tensor)) *
                           getElementBytes(tensor.getElementType()))));
      }
      for (Value buffer : step->getOperands())
        if (plan::AllocOp alloc = getScratch(buffer);
            alloc && !--usesLeft[alloc])
          slots.release(alloc.getSlot().value_or(0));
    });
  }
};
} // namespace
