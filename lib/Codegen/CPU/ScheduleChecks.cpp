//===- ScheduleChecks.cpp - Which schedules suit a CPU kernel -------------===//

#include "ScheduleChecks.h"
#include "Panel.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace graft;
using namespace graft::schedule;

/// The last tile of a dynamic size may repeat a row, which must be stored once.
bool graft::canInlineEpilogue(const Kernel &kernel) {
  return !isa<GroupedMatmulOp>(kernel.dominant) &&
         getShape(kernel.dominant->getResult(0)).end()[-2].getConstant() &&
         kernel.ranges.isAtMost(getReducedExtent(kernel.dominant),
                                kMaxUnblockedDepth);
}

static StringRef checkLoop(const Kernel &kernel, CpuLoopAttr schedule) {
  if (kernel.accumulates || kernel.isOrdered)
    return "the updates of this scatter may meet, so it needs "
           "cpu_ordered_scatter";
  if (kernel.emitter == Emitter::Row && schedule.getBlock() > 1024)
    return "'block' counts rows here, and must be at most 1024";
  return "";
}

std::string graft::checkCpuSchedule(const Kernel &kernel, Attribute schedule) {
  auto expect = [&](bool suits) -> std::string {
    return suits ? ""
                 : ("it is not for a " + stringifyEnum(kernel.emitter) +
                    " kernel")
                       .str();
  };
  auto convolution =
      dyn_cast_if_present<ChannelsLastConvolutionOp>(kernel.dominant);
  return TypeSwitch<Attribute, std::string>(schedule)
      .Case([&](CpuLoopAttr loop) {
        return kernel.emitter == Emitter::Row || kernel.goesByElement()
                   ? checkLoop(kernel, loop).str()
                   : expect(false);
      })
      .Case([&](CpuSerialAttr) { return expect(kernel.goesByElement()); })
      .Case([&](CpuOrderedScatterAttr) {
        return expect(kernel.emitter == Emitter::Scatter);
      })
      .Case([&](CpuTransposeAttr) {
        return readsAcrossRows(kernel)
                   ? ""
                   : "its inputs do not lie across its rows";
      })
      .Case([&](CpuInterleaveAttr) {
        return hasShortRows(kernel) ? "" : "its rows are not short";
      })
      .Case([&](CpuGatherAttr) {
        return findPlanes(kernel) ? ""
                                  : "no planes gather from the same positions";
      })
      .Case([&](CpuConvolutionAttr) {
        return expect(convolution && kernel.goesByElement());
      })
      .Case([&](CpuWinogradAttr) {
        return expect(convolution && convolution.getWinograd());
      })
      .Case([&](CpuMatmulAttr matmul) -> std::string {
        if (isa_and_present<IntegerMatmulOp>(kernel.dominant) &&
            matmul.getGather())
          return "an integer matmul gathers nothing";
        if (kernel.emitter == Emitter::Matmul && matmul.getGather() &&
            !canGatherPanels(kernel.dominant->getOperand(1), matmul.getWidth(),
                             matmul.getColumns()))
          return "to gather, the depth must be a fixed multiple of 'width', "
                 "and a panel at most 1 MiB";
        if (kernel.emitter == Emitter::Matmul && matmul.getInlineEpilogue() &&
            !canInlineEpilogue(kernel))
          return "to inline the epilogue, the rows must be fixed, and the "
                 "depth at most 8192";
        return expect(kernel.emitter == Emitter::Matmul);
      })
      .Case([&](CpuAttentionAttr) {
        return expect(kernel.emitter == Emitter::Attention);
      })
      .Case([&](CpuDecodeAttentionAttr) -> std::string {
        auto op = dyn_cast_if_present<AttentionOp>(kernel.dominant);
        if (op && op.getDropout())
          return "it has no dropout";
        return op && !getShape(op.getQuery()).end()[-2].getConstant()
                   ? "the number of queries must be fixed"
                   : expect(op != nullptr);
      })
      .Case(
          [&](CpuScanAttr) { return expect(kernel.emitter == Emitter::Scan); })
      .Case(
          [&](CpuSortAttr) { return expect(kernel.emitter == Emitter::Sort); })
      .Default([](Attribute) { return "it is not for the CPU"; });
}
