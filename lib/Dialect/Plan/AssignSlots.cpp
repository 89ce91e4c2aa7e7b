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

/// The first and the last step, in the order of the text, during which each
/// scratch buffer holds something.
class Lifetimes {
public:
  explicit Lifetimes(plan::ProgramOp program) { visit(program); }

  SmallVector<SmallVector<plan::AllocOp>> starts;
  llvm::MapVector<plan::AllocOp, size_t> ends;

private:
  void visit(Operation *step) {
    if (auto launch = dyn_cast<plan::LaunchOp>(step);
        !launch || !launch.getJoined())
      starts.emplace_back();
    size_t number = starts.size() - 1;
    for (Value buffer : step->getOperands()) {
      auto alloc = buffer.getDefiningOp<plan::AllocOp>();
      if (!alloc || alloc.getLifetime() != plan::Lifetime::Scratch)
        continue;
      if (ends.insert_or_assign(alloc, number).second)
        starts[number].push_back(alloc);
    }
    size_t known = ends.size();
    for (Region &region : step->getRegions())
      for (Operation &inner : region.front())
        visit(&inner);
    // The next round needs again what a loop uses but did not make.
    if (isa<plan::ForOp, plan::WhileOp>(step))
      for (auto &[alloc, end] :
           llvm::make_range(ends.begin(), ends.begin() + known))
        if (end >= number)
          end = starts.size() - 1;
  }
};

struct AssignSlots : plan::impl::AssignSlotsBase<AssignSlots> {
  void runOnOperation() override {
    SymbolRanges ranges(getOperation().getSymbols());
    Lifetimes lifetimes(getOperation());
    SmallVector<SmallVector<plan::AllocOp>> ending(lifetimes.starts.size());
    for (auto [alloc, end] : lifetimes.ends)
      ending[end].push_back(alloc);
    Slots slots;
    for (auto [started, ended] : llvm::zip(lifetimes.starts, ending)) {
      for (plan::AllocOp alloc : started) {
        RankedTensorType tensor = alloc.getType().getTensor();
        alloc.setSlot(slots.take(
            ranges.getHint(IndexExpr::product(getShape(tensor)) *
                           getElementBytes(tensor.getElementType()))));
      }
      for (plan::AllocOp alloc : ended)
        slots.release(alloc.getSlot().value_or(0));
    }
  }
};
} // namespace
