//===- CpuScheduler.cpp - Chooses and checks schedules for the CPU --------===//

#include "../Schedulers.h"
#include "Panel.h"
#include "graft/Codegen/Emit/AttentionLimits.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace graft;
using namespace graft::schedule;

/// With a tile's columns, the sums take three quarters of the registers.
static constexpr int64_t kTileRows = 6;
/// A reduction runs over this many registers at once, to hide the latency of
/// each addition.
static constexpr int64_t kChains = 4;

namespace {
class CpuScheduler : public Scheduler {
public:
  explicit CpuScheduler(Processor processor)
      : processor(std::move(processor)) {}

  LogicalResult checkOps(const Kernel &kernel) const override;
  Attribute choose(const Kernel &kernel) const override;
  std::string check(const Kernel &kernel, Attribute schedule) const override;

private:
  int64_t getLanes(Value tensor) const {
    return processor.getLanes(getElementTypeOrSelf(tensor));
  }
  Attribute chooseLoop(const Kernel &kernel) const;
  Attribute chooseMatmul(const Kernel &kernel) const;

  Processor processor;
};
} // namespace

LogicalResult CpuScheduler::checkOps(const Kernel &kernel) const {
  auto attention = dyn_cast_if_present<AttentionOp>(kernel.dominant);
  if (attention && !suitsCpuAttention(attention))
    return emitError(attention.getLoc(), "this attention must be decomposed");
  return success();
}

Attribute CpuScheduler::chooseLoop(const Kernel &kernel) const {
  MLIRContext *context = kernel.function.getContext();
  if (kernel.accumulates || kernel.isOrdered) {
    remarkOnVectors(kernel, 1, "the updates of a scatter may meet");
    return CpuSerialAttr::get(context);
  }
  int64_t width = INT64_MAX, reductionWidth = 1;
  for (Value result : kernel.results)
    width = std::min(width, getLanes(result));
  if (kernel.hasColumnReduction)
    width *= kChains;
  for (Operation &op : kernel.function.front()) {
    if (getRole(&op) != Role::RowReduction)
      continue;
    int64_t lanes = getLanes(op.getResult(0));
    bool isLong =
        kernel.ranges.getHint(getReducedExtent(&op)) >= 2 * kChains * lanes;
    reductionWidth = std::max(reductionWidth, isLong ? kChains * lanes : lanes);
  }
  remarkOnVectors(kernel, width, "");
  // A task's input and result fit the first-level cache.
  int64_t block =
      kernel.hasColumnReduction
          ? width
          : processor.getFamily().firstLevelBytes / int64_t{2 * sizeof(float)};
  if (kernel.emitter == Emitter::Row ||
      kernel.ranges.getHint(RowsAndColumns(kernel).getColumns()) <= block)
    block = 0;
  return CpuLoopAttr::get(context, width, block, reductionWidth);
}

Attribute CpuScheduler::chooseMatmul(const Kernel &kernel) const {
  constexpr int64_t kBlockTiles = 36, kUnroll = 8, kUsesToGather = 3;
  Value matrix = kernel.dominant->getOperand(1);
  Shape shape = getShape(kernel.dominant->getResult(0));
  Type element = getElementTypeOrSelf(matrix);
  int64_t lanes = getLanes(matrix);
  int64_t columns = processor.getTileColumns(element, shape.back());
  IndexExpr tiles = shape.end()[-2].ceilDiv(kTileRows);
  int64_t block = kBlockTiles;
  if (int64_t known = tiles.getConstant().value_or(0))
    block = llvm::divideCeilSigned(known, llvm::divideCeilSigned(known, block));

  PanelLayout layout(matrix, columns);
  int64_t panelBytes =
      kernel.ranges.getHint(getReducedExtent(kernel.dominant)) * columns *
      getElementBytes(element);
  bool isReused = kernel.ranges.getHint(tiles) >= kUsesToGather &&
                  panelBytes <= processor.getFamily().secondLevelBytes;
  bool gathers = (layout.isTransposed ||
                  (isReused && (layout.pitch || layout.isComputed))) &&
                 canGatherPanels(matrix, lanes, columns);
  return CpuMatmulAttr::get(element.getContext(), kTileRows, columns, lanes,
                            block, kUnroll, gathers);
}

Attribute CpuScheduler::choose(const Kernel &kernel) const {
  constexpr int64_t kKeyBlock = 64;
  MLIRContext *context = kernel.function.getContext();
  if (kernel.emitter == Emitter::Matmul)
    return chooseMatmul(kernel);
  if (auto op = dyn_cast_if_present<AttentionOp>(kernel.dominant))
    return CpuAttentionAttr::get(
        context,
        processor.getTileColumns(op.getType().getElementType(),
                                 getShape(op.getQuery()).end()[-2]),
        kKeyBlock, kTileRows, getLanes(op.getQuery()));
  if (auto op = dyn_cast_if_present<ScanOp>(kernel.dominant)) {
    Type element = op.getType().getElementType();
    if (op.getDim() + 1 == getShape(op.getType()).size()) {
      remarkOnVectors(kernel, 1, "each element of a row needs the one before");
      return CpuScanAttr::get(context, 1);
    }
    // Floats are summed as f64.
    return CpuScanAttr::get(context,
                            processor.getLanes(isa<FloatType>(element)
                                                   ? Float64Type::get(context)
                                                   : element));
  }
  if (kernel.emitter == Emitter::Sort)
    return CpuSortAttr::get(context);
  return chooseLoop(kernel);
}

static StringRef checkLoop(const Kernel &kernel, CpuLoopAttr schedule) {
  if (kernel.accumulates || kernel.isOrdered)
    return "the updates of this scatter may meet, so it needs cpu_serial";
  if (kernel.emitter == Emitter::Row && schedule.getBlock())
    return "a reduction spans each row, so 'block' must be 0";
  return "";
}

std::string CpuScheduler::check(const Kernel &kernel,
                                Attribute schedule) const {
  auto expect = [&](bool suits) -> std::string {
    return suits ? ""
                 : ("it is not for a " + stringifyEnum(kernel.emitter) +
                    " kernel")
                       .str();
  };
  return TypeSwitch<Attribute, std::string>(schedule)
      .Case([&](CpuLoopAttr loop) {
        return kernel.emitter == Emitter::Row || kernel.goesByElement()
                   ? checkLoop(kernel, loop).str()
                   : expect(false);
      })
      .Case([&](CpuSerialAttr) { return expect(kernel.goesByElement()); })
      .Case([&](CpuMatmulAttr matmul) -> std::string {
        if (kernel.emitter == Emitter::Matmul && matmul.getGather() &&
            !canGatherPanels(kernel.dominant->getOperand(1), matmul.getWidth(),
                             matmul.getColumns()))
          return "to gather, the depth must be a fixed multiple of 'width', "
                 "and a panel at most 1 MiB";
        return expect(kernel.emitter == Emitter::Matmul);
      })
      .Case([&](CpuAttentionAttr) {
        return expect(kernel.emitter == Emitter::Attention);
      })
      .Case(
          [&](CpuScanAttr) { return expect(kernel.emitter == Emitter::Scan); })
      .Case(
          [&](CpuSortAttr) { return expect(kernel.emitter == Emitter::Sort); })
      .Default([](Attribute) { return "it is not for the CPU"; });
}

std::unique_ptr<Scheduler> graft::createCpuScheduler(StringRef arch,
                                                     Location location) {
  std::optional<Processor> processor = Processor::get(arch, location);
  return processor ? std::make_unique<CpuScheduler>(*processor) : nullptr;
}
