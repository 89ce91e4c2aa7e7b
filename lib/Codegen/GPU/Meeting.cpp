//===- Meeting.cpp - Blocks that share a sum ------------------------------===//

#include "Meeting.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

Meeting::Meeting(GpuEmitter &b, const IndexExpr &tiles, int64_t most,
                 unsigned threads)
    : most(tiles == 0 ? 1 : most), b(b), tiles(tiles),
      maxBlocks(most * std::max<int64_t>(b.getHint(tiles), 1)) {
  if (this->most == 1) {
    tile = b.launch(tiles, threads);
    return;
  }
  parts = IndexExpr(maxBlocks).floorDiv(IndexExpr::max(tiles, 1));
  parts = IndexExpr::max(IndexExpr::min(parts, most), 1);
  IndexExpr block = b.launch(tiles * parts, threads);
  // The first parts come first, since later ones may have nothing to do.
  part = b.bind(b.index(block.floorDiv(tiles)), most);
  tile = b.bind(b.index(block.mod(tiles)), tiles);
  if (!parts.getConstant())
    parts = b.bind(b.index(parts), most + 1);
  b.launchShape.counters = tiles.getConstant().value_or(maxBlocks / 2);
  counters = b.addPointer();
  workspace = b.addPointer();
}

Memory Meeting::reserve(Type element, int64_t count) {
  partSize = count;
  b.launchShape.workspaceBytes = maxBlocks * count * getElementBytes(element);
  return {workspace, element};
}

Value Meeting::arrive(const IndexExpr &present, function_ref<void()> store) {
  Memory verdict = b.allocateShared(b.getI1Type(), 1);
  auto fence = [&] {
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::acq_rel, "device");
  };
  return b.when(b.isBelow(1, present), b.constant(b.getI1Type(), 1), [&] {
    store();
    b.barrier();
    b.when(b.isBelow(b.thread, 1), [&] {
      Value others = b.index(present - 1, b.getI32Type());
      fence();
      // The last arrival takes the counter back to zero.
      Value before = LLVM::AtomicRMWOp::create(
          b, LLVM::AtomicBinOp::uinc_wrap,
          b.getAddress({counters, b.getI32Type()}, tile), others,
          LLVM::AtomicOrdering::monotonic, "device");
      fence();
      b.store(verdict, 0, buildCompare(b, Predicate::Eq, before, others));
    });
    b.barrier();
    return Values{b.load(verdict, 0)};
  })[0];
}
