//===- GpuScheduler.cpp - Chooses and checks schedules for CUDA -----------===//

#include "../Schedulers.h"
#include "ProductSchedules.h"
#include "graft/Codegen/Emit/AttentionLimits.h"
#include "graft/Codegen/Fusion/RowGroups.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace graft;
using namespace graft::schedule;

static constexpr int64_t kBlockThreads = 128;

namespace {
class GpuScheduler : public Scheduler {
public:
  explicit GpuScheduler(const Gpu &hardware) : hardware(hardware) {}

  LogicalResult checkOps(const Kernel &kernel) const override;
  Attribute choose(const Kernel &kernel) const override;
  std::string check(const Kernel &kernel, Attribute schedule) const override;

private:
  Attribute chooseColumns(const Kernel &kernel) const;
  Attribute chooseRows(const Kernel &kernel) const;

  const Gpu &hardware;
};
} // namespace

LogicalResult GpuScheduler::checkOps(const Kernel &kernel) const {
  auto sort = dyn_cast_if_present<ArgsortOp>(kernel.dominant);
  auto attention = dyn_cast_if_present<AttentionOpInterface>(kernel.dominant);
  if ((attention && !suitsGpuAttention(attention)) ||
      (sort && sort.getResult() != kernel.results[0]))
    return emitError(kernel.dominant->getLoc())
           << "this " << kernel.dominant->getName().stripDialect()
           << " must be decomposed";
  if (auto convolution =
          dyn_cast_if_present<ChannelsLastConvolutionOp>(kernel.dominant);
      convolution && convolution.getWinograd())
    return emitError(convolution.getLoc(),
                     "only the CPU has an emitter for 'winograd'");
  return success();
}

/// Whether it is a scatter for each of whose updates a team can reduce a row.
static bool scattersRows(const Kernel &kernel) {
  return kernel.emitter == Emitter::Scatter && !kernel.rowExtents.empty() &&
         !kernel.isOrdered;
}

/// The elements in 16 bytes of the kernel's largest argument or result.
static int64_t getWidest(const Kernel &kernel) {
  auto getBytes = [&](Value tensor) {
    return kernel.ranges.getHint(IndexExpr::product(getShape(tensor))) *
           getElementBytes(getElementTypeOrSelf(tensor));
  };
  SmallVector<Value> tensors = kernel.results;
  llvm::append_range(tensors, kernel.function.getArguments());
  // Its result and its target, of which it touches little.
  if (scattersRows(kernel))
    tensors.erase(tensors.begin(), tensors.begin() + 2);
  if (tensors.empty())
    return 1;
  Value largest = *llvm::max_element(tensors, [&](Value lhs, Value rhs) {
    return getBytes(lhs) < getBytes(rhs);
  });
  return getVectorWidth(getElementTypeOrSelf(largest), kVectorBytes);
}

static Attribute chooseLoop(const Kernel &kernel) {
  // A short row is better spread over more threads.
  constexpr int64_t kLongRow = 4096;
  RowsAndColumns space(kernel);
  int64_t width = kernel.accumulates ? 1 : getWidest(kernel);
  if (kernel.dominant || space.getRows() != 1 ||
      kernel.ranges.getHint(space.getColumns()) < kLongRow)
    width = fitWidth(width, space.getColumns());
  remarkOnVectors(
      kernel, width,
      kernel.accumulates
          ? "the updates of a scatter may meet"
          : "the rows may have an odd length, so would not be aligned");
  return GpuLoopAttr::get(kernel.function.getContext(), kBlockThreads, width);
}

/// Null if the reductions are too short to share.
Attribute GpuScheduler::chooseColumns(const Kernel &kernel) const {
  constexpr int64_t kThreads = 256, kTermsForOne = 8, kSectorBytes = 32;
  int64_t terms = 0;
  for (Operation &op : kernel.function.front())
    if (getRole(&op) == Role::ColumnReduction)
      terms = std::max(terms, kernel.ranges.getHint(getReducedExtent(&op)));
  if (kernel.emitter != Emitter::Loop || terms <= 2 * kTermsForOne)
    return {};
  RowsAndColumns space(kernel);
  int64_t width = fitWidth(getWidest(kernel), space.getColumns());
  int64_t vectors = kernel.ranges.getHint(space.getRows() *
                                          space.getColumns().floorDiv(width));
  int64_t split = 1, across = kWarpSize;
  while (split * kTermsForOne < terms && split < kThreads / kWarpSize)
    split *= 2;
  for (; vectors < across * hardware.multiprocessors &&
         split * kTermsForOne < terms && across * width * 2 > kSectorBytes;
       across /= 2)
    split *= 2;
  return GpuColumnsAttr::get(kernel.function.getContext(), across, split,
                             width);
}

/// A team has as few threads as keep a row in registers, but enough that a warp
/// reads whole lines.
Attribute GpuScheduler::chooseRows(const Kernel &kernel) const {
  constexpr int64_t kShortRow = 9, kTurns = 8;
  constexpr int64_t kResidentBlocks = 8, kMaxRows = 1024;
  Shape extents = kernel.rowExtents;
  if (!scattersRows(kernel))
    for (unsigned lead : kernel.getLeads())
      extents.push_back(RowsAndColumns(kernel, lead).getColumns());
  std::optional<RowGroup> group;
  if (IndexExpr::product(getShape(kernel.getLoopTensors().front())) ==
      kernel.rows)
    group = findRowGroup(kernel, [](Value tensor) {
      Operation *op = tensor.getDefiningOp();
      return op && getRole(op) == Role::RowReduction;
    });
  auto [size, stride] = group.value_or(RowGroup());
  int64_t width = getWidest(kernel), team = 1;
  for (const IndexExpr &extent : extents) {
    int64_t length = kernel.ranges.getHint(extent);
    int64_t vectors = length / fitWidth(width, extent);
    if (!extent.getConstant())
      team = std::max<int64_t>(team, kWarpSize);
    while (length > kShortRow && team < kChainThreads &&
           vectors > team * (team < kWarpSize ? 1 : kTurns))
      team *= 2;
  }
  // A lone row may as well have a whole block, which can then join a chain.
  if (kernel.rows == 1 && team > kWarpSize)
    team = kChainThreads;
  int64_t threads = std::max(team, kBlockThreads), rows = 1;
  // A block that has paid for the vector uses it for many rows.
  if (findSharedVector(kernel))
    rows = kernel.ranges.getHint(kernel.rows) / size / (threads / team) /
           (kResidentBlocks * hardware.multiprocessors);
  return GpuRowsAttr::get(kernel.function.getContext(), threads, team,
                          std::clamp<int64_t>(rows, 1, kMaxRows), width, size,
                          stride);
}

Attribute GpuScheduler::choose(const Kernel &kernel) const {
  constexpr int64_t kMaxThreads = 1024;
  MLIRContext *context = kernel.function.getContext();
  if (isa_and_present<AttentionGradientOp>(kernel.dominant))
    return chooseAttentionGradient(kernel, hardware);
  if (auto op = dyn_cast_if_present<AttentionOp>(kernel.dominant))
    return hasFewQueries(op) ? chooseDecodeAttention(kernel, hardware)
                             : chooseFlashAttention(kernel, hardware);
  // A warp takes each line if that runs along the last dimension. Otherwise a
  // thread does, and its neighbours read next to it.
  if (auto op = dyn_cast_if_present<ScanOp>(kernel.dominant)) {
    Shape shape = getShape(op.getType());
    bool isLast =
        IndexExpr::product(ArrayRef(shape).drop_front(op.getDim() + 1)) == 1;
    return GpuScanAttr::get(context, kBlockThreads, isLast ? kWarpSize : 1);
  }
  if (auto op = dyn_cast_if_present<ArgsortOp>(kernel.dominant)) {
    if (getShape(op.getInput()) != getShape(op.getType()))
      return GpuSortAttr::get(context, kChainThreads);
    int64_t length = kernel.ranges.getHint(getShape(op.getType()).back());
    return GpuSortAttr::get(
        context, static_cast<int64_t>(llvm::PowerOf2Ceil(
                     std::clamp<int64_t>(length, kWarpSize, kMaxThreads))));
  }
  if (isa_and_present<IntegerMatmulOp>(kernel.dominant))
    return chooseIntegerMatmul(kernel, hardware);
  if (kernel.emitter == Emitter::Matmul)
    return chooseGpuMatmul(kernel, hardware);
  if (kernel.emitter == Emitter::Row || scattersRows(kernel))
    return chooseRows(kernel);
  if (kernel.isOrdered)
    return GpuOrderedScatterAttr::get(context, kWarpSize);
  if (Attribute columns = chooseColumns(kernel))
    return columns;
  if (readsTransposed(kernel))
    return GpuTransposeAttr::get(context, kBlockThreads, kWarpSize);
  return chooseLoop(kernel);
}

static StringRef checkLoop(const Kernel &kernel, GpuLoopAttr schedule) {
  if (kernel.isOrdered)
    return "this scatter must be deterministic, so it needs "
           "gpu_ordered_scatter";
  if (kernel.accumulates && schedule.getWidth() > 1)
    return "the updates of this scatter may meet, so 'width' must be 1";
  RowsAndColumns space(kernel);
  if (space.getRows() != 1 &&
      !space.getColumns().isMultipleOf(schedule.getWidth()))
    return "'width' must divide the rows";
  return "";
}

std::string GpuScheduler::check(const Kernel &kernel,
                                Attribute schedule) const {
  std::string misfit =
      ("it is not for a " + stringifyEnum(kernel.emitter) + " kernel").str();
  auto expect = [&](Emitter kind) {
    return kernel.emitter == kind ? "" : StringRef(misfit);
  };
  constexpr StringRef kIntegersOnly = "it is only for an integer matmul";
  bool isInteger = isa_and_present<IntegerMatmulOp>(kernel.dominant);
  return TypeSwitch<Attribute, StringRef>(schedule)
      .Case([&](GpuLoopAttr loop) {
        return kernel.goesByElement() ? checkLoop(kernel, loop) : misfit;
      })
      .Case([&](GpuOrderedScatterAttr) { return expect(Emitter::Scatter); })
      .Case([&](GpuColumnsAttr columns) {
        return kernel.emitter == Emitter::Loop &&
                       !RowsAndColumns(kernel).getColumns().isMultipleOf(
                           columns.getWidth())
                   ? "'width' must divide the rows"
                   : expect(Emitter::Loop);
      })
      .Case([&](GpuTransposeAttr) {
        return readsTransposed(kernel) ? ""
                                       : "no input is read across its rows";
      })
      .Case([&](GpuRowsAttr rows) -> StringRef {
        if (kernel.emitter != Emitter::Row && !scattersRows(kernel))
          return misfit;
        return kernel.rows.isMultipleOf(rows.getGroup() * rows.getStride())
                   ? ""
                   : "'group' times 'stride' must divide the number of rows";
      })
      .Case([&](GpuIntegerDotsAttr) { return isInteger ? "" : kIntegersOnly; })
      .Case([&](GpuIntegerTilesAttr tiles) {
        return isInteger ? checkProduct(kernel, hardware, tiles)
                         : kIntegersOnly;
      })
      .Case([&](GpuMatmulAttr matmul) -> StringRef {
        if (isInteger)
          return "it is not for an integer matmul";
        return kernel.emitter == Emitter::Matmul
                   ? checkProduct(kernel, hardware, matmul)
                   : misfit;
      })
      .Case<GpuFlashAttentionAttr, GpuDecodeAttentionAttr>([&](auto attention) {
        return kernel.emitter == Emitter::Attention
                   ? checkProduct(kernel, hardware, attention)
                   : misfit;
      })
      .Case([&](GpuScanAttr) { return expect(Emitter::Scan); })
      .Case([&](GpuSortAttr) { return expect(Emitter::Sort); })
      .Default([](Attribute) { return "it is not for a GPU"; })
      .str();
}

std::unique_ptr<Scheduler> graft::createGpuScheduler(StringRef arch,
                                                     Location location) {
  llvm::Expected<const Gpu &> hardware = Gpu::get(arch);
  if (hardware)
    return std::make_unique<GpuScheduler>(*hardware);
  emitError(location, llvm::toString(hardware.takeError()));
  return nullptr;
}
