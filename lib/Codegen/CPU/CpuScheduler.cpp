//===- CpuScheduler.cpp - Chooses schedules for the CPU -------------------===//

#include "../Schedulers.h"
#include "Panel.h"
#include "ScheduleChecks.h"
#include "graft/Codegen/Emit/AttentionLimits.h"
#include "graft/Codegen/Emit/RowBlocks.h"

using namespace mlir;
using namespace graft;
using namespace graft::schedule;

/// With fewer tasks than this, an odd one leaves a core idle for long.
static constexpr int64_t kManyTasks = 16;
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
  std::string check(const Kernel &kernel, Attribute schedule) const override {
    return checkCpuSchedule(kernel, schedule);
  }

private:
  int64_t getLanes(Value tensor) const {
    return processor.getLanes(getElementTypeOrSelf(tensor));
  }
  int64_t countChains(const Kernel &kernel, int64_t lanes) const;
  Attribute chooseLoop(const Kernel &kernel) const;
  Attribute chooseScatter(const Kernel &kernel) const;
  Attribute chooseMatmul(const Kernel &kernel) const;
  Attribute chooseIntegerMatmul(IntegerMatmulOp op) const;
  Attribute chooseConvolution(ChannelsLastConvolutionOp op) const;
  Attribute chooseWinograd(ChannelsLastConvolutionOp op) const;
  Attribute chooseAttention(AttentionOpInterface op) const;

  Processor processor;
};
} // namespace

LogicalResult CpuScheduler::checkOps(const Kernel &kernel) const {
  auto attention = dyn_cast_if_present<AttentionOpInterface>(kernel.dominant);
  if (attention && !suitsCpuAttention(attention))
    return emitError(attention.getLoc(), "this attention must be decomposed");
  return success();
}

/// The size of the blocks that share `count` out evenly, each at most `most`.
/// Each block makes `others` tasks.
static int64_t chooseBlock(const IndexExpr &count, int64_t most,
                           const IndexExpr &others) {
  int64_t known = count.getConstant().value_or(0);
  if (!known)
    return most;
  int64_t blocks = llvm::divideCeilSigned(known, most);
  int64_t tasks = blocks * others.getConstant().value_or(kManyTasks);
  if (tasks < kManyTasks && tasks % 2)
    ++blocks;
  return llvm::divideCeilSigned(known, blocks);
}

Attribute CpuScheduler::chooseScatter(const Kernel &kernel) const {
  auto scatter = cast<ScatterOp>(kernel.dominant);
  Shape shape = getShape(scatter.getUpdates());
  BitVector separate = findSeparateDims(scatter);
  int64_t width = getLanes(scatter), block = 0, tasks = 1;
  if (!hasDistinctLanes(scatter)) {
    remarkOnVectors(kernel, 1, "the updates of a scatter may meet");
    return CpuOrderedScatterAttr::get(scatter.getContext(), 1, 0);
  }
  if (!separate.back())
    return CpuOrderedScatterAttr::get(scatter.getContext(), width, 0);
  separate.pop_back();
  for (unsigned dim : separate.set_bits())
    tasks *= kernel.ranges.getHint(shape[dim]);
  if (tasks < kManyTasks)
    block = std::clamp<int64_t>(
        llvm::bit_floor<uint64_t>(kernel.ranges.getHint(shape.back())) / 2,
        2 * width, 16 * width);
  return CpuOrderedScatterAttr::get(scatter.getContext(), width, block);
}

/// How many registers of columns are reduced at once. A plain sum waits for
/// memory, which serves long runs best.
int64_t CpuScheduler::countChains(const Kernel &kernel, int64_t lanes) const {
  if (llvm::count_if(kernel.function.front(), [](Operation &op) {
        return getRole(&op) == Role::Elementwise;
      }) > 1)
    return kChains;
  uint64_t vectors =
      kernel.ranges.getHint(RowsAndColumns(kernel).getColumns()) / lanes;
  return static_cast<int64_t>(
      std::clamp<uint64_t>(llvm::bit_floor(vectors) / 2, kChains,
                           processor.getFamily().vectorRegisters / 2));
}

static bool hasManyShortRows(const Kernel &kernel) {
  constexpr int64_t kManyRows = 128, kShortRow = 256;
  return kernel.ranges.getHint(kernel.rows) >= kManyRows &&
         llvm::all_of(kernel.rowExtents, [&](const IndexExpr &extent) {
           return kernel.ranges.getHint(extent) <= kShortRow;
         });
}

Attribute CpuScheduler::chooseLoop(const Kernel &kernel) const {
  constexpr int64_t kSquare = 64, kShortRows = 1024, kPlanes = 16;
  MLIRContext *context = kernel.function.getContext();
  int64_t width = INT64_MAX, reductionWidth = 1;
  for (Value result : kernel.results)
    width = std::min(width, getLanes(result));
  if (readsAcrossRows(kernel))
    return CpuTransposeAttr::get(context, width, kSquare);
  if (hasShortRows(kernel))
    return CpuInterleaveAttr::get(context, width, kShortRows);
  if (findPlanes(kernel))
    return CpuGatherAttr::get(context, width, kPlanes);
  if (kernel.hasColumnReduction)
    width *= countChains(kernel, width);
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
  if (kernel.emitter == Emitter::Row)
    block = hasManyShortRows(kernel) ? width : 0;
  else if (kernel.ranges.getHint(RowsAndColumns(kernel).getColumns()) <= block)
    block = 0;
  return CpuLoopAttr::get(context, width, block, reductionWidth);
}

/// Whether the product and its epilogue are so short that the way through a
/// buffer would show.
static bool isEpilogueFelt(const Kernel &kernel) {
  constexpr int64_t kShallow = 128, kFewSteps = 12;
  Block &body = kernel.function.front();
  return kernel.ranges.isAtMost(getReducedExtent(kernel.dominant), kShallow) &&
         !kernel.checksIndices && body.getOps<ConcatOp>().empty() &&
         llvm::none_of(llvm::make_pointer_range(body), isCostly) &&
         llvm::count_if(body, [](Operation &op) {
           return getRole(&op) == Role::Elementwise;
         }) <= kFewSteps;
}

Attribute CpuScheduler::chooseMatmul(const Kernel &kernel) const {
  constexpr int64_t kBlockRows = 216, kUnroll = 8, kUsesToGather = 3;
  Value matrix = kernel.dominant->getOperand(1);
  Shape shape = getProductShape(kernel);
  Type element = getElementTypeOrSelf(matrix);
  int64_t lanes = getLanes(matrix);
  int64_t columns = processor.getTileColumns(element, shape.back());
  if (int64_t packed = PanelLayout(matrix, columns).packedWidth;
      packed && packed % lanes == 0)
    columns = packed;
  int64_t rows = processor.getTileRows(columns / lanes);
  IndexExpr tiles = shape.end()[-2].ceilDiv(rows);
  int64_t block =
      isa<GroupedMatmulOp>(kernel.dominant)
          ? kBlockRows / rows
          : chooseBlock(tiles, kBlockRows / rows,
                        IndexExpr::product(ArrayRef(shape).drop_back(2)) *
                            shape.back().ceilDiv(columns));

  PanelLayout layout(matrix, columns);
  int64_t panelBytes =
      kernel.ranges.getHint(getReducedExtent(kernel.dominant)) * columns *
      getElementBytes(element);
  bool isReused = kernel.ranges.getHint(tiles) >= kUsesToGather &&
                  panelBytes <= processor.getFamily().secondLevelBytes;
  bool gathers = (layout.isTransposed ||
                  (isReused && (layout.pitch || layout.isComputed))) &&
                 canGatherPanels(matrix, lanes, columns);
  return CpuMatmulAttr::get(
      element.getContext(), rows, columns, lanes, block, kUnroll, gathers,
      canInlineEpilogue(kernel) && isEpilogueFelt(kernel));
}

Attribute CpuScheduler::chooseIntegerMatmul(IntegerMatmulOp op) const {
  constexpr int64_t kBlockRows = 264, kUnroll = 16;
  Shape shape = getShape(op.getType());
  int64_t columns = processor.getIntegerTileColumns(shape[1]);
  // A row takes two registers for each set of sums. The rest hold weights.
  int64_t rows = processor.getFamily().vectorRegisters * 3 / 16;
  int64_t block = chooseBlock(shape[0].ceilDiv(rows), kBlockRows / rows,
                              shape[1].ceilDiv(columns));
  return CpuMatmulAttr::get(op.getContext(), rows, columns, getLanes(op), block,
                            kUnroll, /*gather=*/false,
                            /*inline_epilogue=*/false);
}

Attribute CpuScheduler::chooseConvolution(ChannelsLastConvolutionOp op) const {
  constexpr int64_t kBlock = 256;
  int64_t lanes = getLanes(op), outputs = op.getGroupOutputs();
  // The other half of the registers holds weights, or inputs to be shuffled.
  int64_t positions = processor.getFamily().vectorRegisters / 2;
  if (op.getGroups() > 1 && outputs > 1 && outputs < lanes)
    positions /= 2;
  else if (op.getWindow().back() > 5)
    positions -= positions / 8;
  return CpuConvolutionAttr::get(op.getContext(), positions, lanes, kBlock);
}

Attribute CpuScheduler::chooseWinograd(ChannelsLastConvolutionOp op) const {
  // Both buffers then take about 250 KiB.
  constexpr int64_t kTiles = 30, kChannels = 64;
  Shape shape = getShape(op.getType());
  int64_t side = op.getWinogradAttr().getInt(), lanes = getLanes(op);
  int64_t columns =
      processor.getTileColumns(op.getType().getElementType(), shape.back());
  int64_t panels =
      std::max<int64_t>(std::min(kChannels, op.getGroupOutputs()) / columns, 1);
  IndexExpr tiles = shape[0] * shape[1].ceilDiv(side) * shape[2].ceilDiv(side);
  return CpuWinogradAttr::get(
      op.getContext(),
      chooseBlock(tiles, kTiles, shape.back().ceilDiv(panels * columns)),
      panels, kChannels, processor.getTileRows(columns / lanes), columns,
      lanes);
}

Attribute CpuScheduler::chooseAttention(AttentionOpInterface op) const {
  constexpr int64_t kKeyBlock = 64, kRows = 6, kFewQueries = 16;
  int64_t lanes = getLanes(op.getQuery());
  if (prefersCpuDecodeAttention(op))
    return CpuDecodeAttentionAttr::get(op.getContext(), kFewQueries, lanes);
  int64_t most = processor.getFamily().vectorRegisters / 8;
  int64_t vectors = getShape(op->getResult(0))
                        .end()[-2]
                        .ceilDiv(lanes)
                        .getConstant()
                        .value_or(most);
  return CpuAttentionAttr::get(op.getContext(),
                               lanes * std::clamp<int64_t>(vectors, 1, most),
                               kKeyBlock, kRows, lanes);
}

Attribute CpuScheduler::choose(const Kernel &kernel) const {
  MLIRContext *context = kernel.function.getContext();
  if (auto op = dyn_cast_if_present<IntegerMatmulOp>(kernel.dominant))
    return chooseIntegerMatmul(op);
  if (kernel.emitter == Emitter::Matmul)
    return chooseMatmul(kernel);
  if (auto op = dyn_cast_if_present<ChannelsLastConvolutionOp>(kernel.dominant))
    return op.getWinograd() ? chooseWinograd(op) : chooseConvolution(op);
  if (auto op = dyn_cast_if_present<AttentionOpInterface>(kernel.dominant))
    return chooseAttention(op);
  if (kernel.accumulates || kernel.isOrdered)
    return chooseScatter(kernel);
  if (auto op = dyn_cast_if_present<ScanOp>(kernel.dominant)) {
    Type element = op.getType().getElementType();
    bool adds = op.getKind() == BinaryKind::Add;
    bool rounds =
        isa<FloatType>(element) && (adds || op.getKind() == BinaryKind::Mul);
    // Vectors along a row regroup its terms. Floats are summed as f64, which
    // hides that from an f32.
    if (op.getDim() + 1 == getShape(op.getType()).size() && rounds &&
        !(adds && element.isF32())) {
      remarkOnVectors(kernel, 1, "each element of a row needs the one before");
      return CpuScanAttr::get(context, 1);
    }
    return CpuScanAttr::get(
        context,
        processor.getLanes(rounds ? Float64Type::get(context) : element));
  }
  if (kernel.emitter == Emitter::Sort)
    return CpuSortAttr::get(context);
  return chooseLoop(kernel);
}

std::unique_ptr<Scheduler> graft::createCpuScheduler(StringRef arch,
                                                     Location location) {
  std::optional<Processor> processor = Processor::get(arch, location);
  return processor ? std::make_unique<CpuScheduler>(*processor) : nullptr;
}
