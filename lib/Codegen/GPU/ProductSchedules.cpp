//===- ProductSchedules.cpp - Tiles of GPU matmul and attention -----------===//

#include "ProductSchedules.h"
#include "OnlineSoftmax.h"
#include "Tile.h"
#include "graft/Codegen/Emit/AttentionLimits.h"
#include "graft/Codegen/Emit/RowBlocks.h"

using namespace mlir;
using namespace graft;
using namespace graft::schedule;
using llvm::divideCeilSigned;

static constexpr int64_t kMaxParts = 64;
/// The multiply-adds above which a product should have a block for most
/// multiprocessors.
static constexpr double kWorkToFill = 0x1p25;
/// What a multiprocessor loads in the 1.5 us or so that its block takes to
/// store a part, pass two fences and an atomic operation, and load the other
/// parts.
static constexpr int64_t kMeetingBytes = 120 << 10;

/// How many blocks the busiest multiprocessor gets.
static int64_t countWaves(int64_t blocks, const Gpu &hardware) {
  return divideCeilSigned(std::max<int64_t>(blocks, 1),
                          hardware.multiprocessors);
}

namespace {
struct Tiling {
  int64_t rows, columns;
  int64_t warpRows, warpColumns, splitK;
  /// The depth of a stage, for one set of warps.
  int64_t sliceBytes;
  int64_t parts = 1;
};
} // namespace

/// Small tiles give more multiprocessors work, but each loads more for the
/// arithmetic that it does. Dividing the depth does so too, at the price of a
/// meeting.
static Tiling chooseTiling(const Kernel &kernel, const Gpu &hardware,
                           const Arithmetic &arithmetic) {
  static const Tiling tilings[] = {
      {128, 128, 64, 32, 1, 128}, {128, 64, 32, 32, 1, 128},
      {64, 64, 32, 32, 2, 64},    {64, 32, 32, 32, 4, 64},
      {32, 32, 32, 32, 8, 32},    {32, 16, 32, 16, 8, 64}};
  ArrayRef<Tiling> usable = tilings;
  // Multiply-adds lack the registers for the first, and f64 the shared memory
  // for all but the last.
  if (!arithmetic.usesTensorCores)
    usable =
        arithmetic.element.isF32() ? usable.drop_front() : usable.take_back();
  const SymbolRanges &ranges = kernel.ranges;
  Shape shape = getProductShape(kernel);
  int64_t columns = ranges.getHint(shape.pop_back_val());
  int64_t rows = ranges.getHint(shape.pop_back_val());
  int64_t batch = ranges.getHint(IndexExpr::product(shape));
  // The multiply-adds that take as long as loading one element.
  int64_t balance = arithmetic.usesTensorCores ? 128 : 8;
  int64_t depth = ranges.getHint(getReducedExtent(kernel.dominant));
  auto countTiles = [&](const Tiling &each) {
    return batch * divideCeilSigned(rows, each.rows) *
           divideCeilSigned(columns, each.columns);
  };
  bool isLarge =
      static_cast<double>(batch * rows * columns) * static_cast<double>(depth) >
      kWorkToFill;
  // A large product first of all fills the GPU. Times are in bytes that a
  // multiprocessor could load meanwhile.
  auto getCost = [&](const Tiling &each) {
    int64_t blocks = countTiles(each) * each.parts,
            size = each.rows * each.columns;
    int64_t time = countWaves(blocks, hardware) *
                   std::max<int64_t>(divideCeilSigned(depth, each.parts), 1) *
                   arithmetic.getBytes() *
                   (size / balance + each.rows + each.columns);
    if (each.parts > 1)
      time += kMeetingBytes + (each.parts + 1) * size * int64_t{sizeof(float)};
    return std::pair(isLarge && 4 * blocks <= 3 * hardware.multiprocessors,
                     time);
  };
  Tiling tiling = usable.front();
  for (Tiling each : usable) {
    int64_t stages =
        depth * arithmetic.getBytes() / (each.splitK * each.sliceBytes);
    int64_t most =
        std::min({kMaxParts, stages,
                  divideCeilSigned(hardware.multiprocessors,
                                   std::max<int64_t>(countTiles(each), 1))});
    for (; each.parts <= std::max<int64_t>(most, 1); ++each.parts)
      if (getCost(each) < getCost(tiling))
        tiling = each;
  }
  int64_t depthBytes = depth * arithmetic.getBytes();
  while (tiling.splitK > 2 &&
         tiling.splitK * tiling.sliceBytes >= 2 * depthBytes)
    tiling.splitK /= 2;
  return tiling;
}

Attribute graft::chooseGpuMatmul(const Kernel &kernel, const Gpu &hardware) {
  Arithmetic arithmetic(kernel,
                        Arithmetic::allowsTensorCores(kernel, hardware));
  Tiling tiling = chooseTiling(kernel, hardware, arithmetic);
  int64_t depth = tiling.splitK * tiling.sliceBytes / arithmetic.getBytes();
  auto [left, right] =
      getOperandTiles(kernel, tiling.rows, tiling.columns, depth);
  int64_t stageBytes = arithmetic.getBytes() *
                       (left.getSize(arithmetic) + right.getSize(arithmetic));
  // Three stages keep the loads going. More are taken only while three blocks
  // still fit on a multiprocessor.
  constexpr int64_t kModestBytes = 72 << 10;
  IndexExpr steps = getReducedExtent(kernel.dominant).ceilDiv(depth);
  int64_t stages = std::min(
      {std::clamp<int64_t>(kModestBytes / stageBytes, 3, 5),
       hardware.getPortableSharedBytes() / stageBytes,
       divideCeilSigned(kernel.ranges.getHint(steps), tiling.parts) + 1});
  return GpuMatmulAttr::get(kernel.function.getContext(), tiling.rows,
                            tiling.columns, depth, tiling.warpRows,
                            tiling.warpColumns, tiling.splitK,
                            steps == 1 ? 1 : std::max<int64_t>(stages, 2),
                            arithmetic.usesTensorCores, tiling.parts);
}

static constexpr StringLiteral kNoTensorCores =
    "tensor cores need sm_80 or later, and a half type or a matmul with "
    "'graft.tf32'";

StringRef graft::checkProduct(const Kernel &kernel, const Gpu &hardware,
                              GpuMatmulAttr schedule) {
  if (schedule.getTensorCores() &&
      !Arithmetic::allowsTensorCores(kernel, hardware))
    return kNoTensorCores;
  Arithmetic arithmetic(kernel, schedule.getTensorCores());
  if (schedule.getDepth() / schedule.getSplitK() * arithmetic.getBytes() <
      2 * kMmaShape.depth)
    return "each set of warps needs at least 32 bytes of the depth";
  if (schedule.getStages() == 1 &&
      getReducedExtent(kernel.dominant).ceilDiv(schedule.getDepth()) != 1)
    return "one stage serves only if 'depth' covers the whole product";
  if (schedule.getRows() * schedule.getColumns() * schedule.getSplitK() >
      hardware.registers / 2)
    return "the sums would take more than half of a block's registers";
  return "";
}

static bool allowsIntegerTiles(IntegerMatmulOp op, const Gpu &hardware) {
  return hardware.mma.depth >= kMmaShape.depth &&
         op.getGroupDepth() % (2 * kMmaShape.depth) == 0;
}

Attribute graft::chooseIntegerMatmul(const Kernel &kernel,
                                     const Gpu &hardware) {
  constexpr int64_t kThreads = 128, kFewRows = 4, kWarpsToFill = 8;
  auto op = cast<IntegerMatmulOp>(kernel.dominant);
  Shape shape = getShape(op.getType());
  int64_t rows = std::max<int64_t>(kernel.ranges.getHint(shape[0]), 1);
  int64_t columns = kernel.ranges.getHint(shape[1]);
  int64_t wanted = kWarpsToFill * hardware.multiprocessors;
  if (!kernel.ranges.isAtMost(shape[0], kFewRows) &&
      allowsIntegerTiles(op, hardware)) {
    int64_t height = rows > 16 ? 32 : 16, width = 32;
    while (width > kMmaShape.columns &&
           divideCeilSigned(rows, height) * (columns / width) < wanted)
      width /= 2;
    return GpuIntegerTilesAttr::get(op.getContext(), kThreads, height, width);
  }
  // With few rows it waits for memory, which a whole warp reads best.
  int64_t team = rows <= kFewRows ? kWarpSize : 1;
  while (team * 4 > getShape(op.getRhs())[0].getConstant().value_or(0) &&
         team > 1)
    team /= 2;
  return GpuIntegerDotsAttr::get(op.getContext(), kThreads, team,
                                 std::min(rows, kFewRows));
}

StringRef graft::checkProduct(const Kernel &kernel, const Gpu &hardware,
                              GpuIntegerTilesAttr) {
  return allowsIntegerTiles(cast<IntegerMatmulOp>(kernel.dominant), hardware)
             ? ""
             : "it needs sm_80 or later, and groups of a multiple of 32";
}

static int64_t getHeadSize(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape().back();
}

/// How many parts bring attention's `blocks` near to `wanted`.
static int64_t countKeyParts(int64_t blocks, int64_t rounds, int64_t wanted) {
  return std::clamp<int64_t>(
      std::min(wanted / std::max<int64_t>(blocks, 1), rounds / kLeastRounds), 1,
      kMaxParts);
}

Attribute graft::chooseFlashAttention(const Kernel &kernel,
                                      const Gpu &hardware) {
  constexpr int64_t kWarps = 8, kTileKeys = 64, kUnit = kMmaShape.rows;
  auto op = cast<AttentionOp>(kernel.dominant);
  Arithmetic arithmetic(kernel,
                        Arithmetic::allowsTensorCores(kernel, hardware));
  Shape shape = getShape(op.getQuery());
  IndexExpr allKeys = getShape(op.getKey()).end()[-2];
  int64_t queries = kernel.ranges.getHint(shape.end()[-2]);
  int64_t keys = kernel.ranges.getHint(allKeys);
  int64_t heads =
      kernel.ranges.getHint(IndexExpr::product(ArrayRef(shape).drop_back(2)));
  // Loading the keys and values costs a block as much as this many queries.
  int64_t loading = arithmetic.usesTensorCores ? 32 : 8;
  auto getCost = [&](int64_t warps) {
    return countWaves(heads * divideCeilSigned(queries, warps * kUnit),
                      hardware) *
           (warps * kUnit + loading);
  };
  int64_t queryWarps = kWarps, keyWarps = 1, warpKeys = kUnit;
  for (int64_t warps = kWarps; warps; warps /= 2)
    if (getCost(warps) < getCost(queryWarps))
      queryWarps = warps;
  while (queryWarps * keyWarps < kWarps && keyWarps * warpKeys < keys)
    keyWarps *= 2;
  int64_t mostKeys = arithmetic.usesTensorCores ? kTileKeys : kTileKeys / 2;
  while (warpKeys < mostKeys &&
         keyWarps * warpKeys < std::min(keys, 2 * mostKeys))
    warpKeys *= 2;

  int64_t depth = divideCeilSigned(getHeadSize(op.getKey()), kUnit) * kUnit;
  int64_t width = divideCeilSigned(getHeadSize(op.getValue()), kUnit) * kUnit;
  // The tiles, and then in their place the parts of the result.
  auto getSharedBytes = [&] {
    int64_t tileKeys = keyWarps * warpKeys, rows = queryWarps * kUnit;
    int64_t slots = allKeys.ceilDiv(tileKeys) == 1 ? 1 : 2;
    return std::max((rows * depth + slots * tileKeys * (depth + width)) *
                        arithmetic.getBytes(),
                    keyWarps * rows * (width + 8) * int64_t{sizeof(float)});
  };
  // With wide heads, fewer queries cost less than fewer keys.
  while (queryWarps * kUnit * width * int64_t{sizeof(float)} >
         hardware.getPortableSharedBytes())
    queryWarps /= 2;
  while (getSharedBytes() > hardware.getPortableSharedBytes())
    (warpKeys > kUnit ? warpKeys : keyWarps > 1 ? keyWarps : queryWarps) /= 2;
  return GpuFlashAttentionAttr::get(
      op.getContext(), queryWarps * kUnit, keyWarps * warpKeys, keyWarps,
      arithmetic.usesTensorCores,
      countKeyParts(heads * divideCeilSigned(queries, queryWarps * kUnit),
                    divideCeilSigned(keys, keyWarps * warpKeys),
                    hardware.multiprocessors));
}

Attribute graft::chooseAttentionGradient(const Kernel &kernel,
                                         const Gpu &hardware) {
  constexpr int64_t kUnit = kMmaShape.rows;
  auto op = cast<AttentionGradientOp>(kernel.dominant);
  Arithmetic arithmetic(kernel,
                        Arithmetic::allowsTensorCores(kernel, hardware));
  int64_t rows = kernel.ranges.getHint(getShape(op.getResult(0)).end()[-2]);
  int64_t features = 0, own = 4 * kUnit;
  for (Value tensor : op.getOwn())
    features += divideCeilSigned(getHeadSize(tensor), kUnit) * kUnit;
  // A thread holds two products with each of these, beside its sums.
  int64_t others = arithmetic.usesTensorCores ? 2 * kUnit : kUnit;
  auto fits = [&] {
    return (own + 2 * others) * features * arithmetic.getBytes() <=
           hardware.getPortableSharedBytes();
  };
  while (own > kUnit && (own >= 2 * rows || !fits()))
    own /= 2;
  return GpuFlashAttentionAttr::get(op.getContext(), own, others, /*split_k=*/1,
                                    arithmetic.usesTensorCores, /*parts=*/1);
}

StringRef graft::checkProduct(const Kernel &kernel, const Gpu &hardware,
                              GpuFlashAttentionAttr schedule) {
  if (isa<AttentionGradientOp>(kernel.dominant) &&
      schedule.getSplitK() * schedule.getParts() > 1)
    return "for a gradient, 'split_k' and 'parts' must be 1";
  if (!suitsFlashAttention(cast<AttentionOpInterface>(kernel.dominant)))
    return "it takes heads of up to 256, or 128 on sm_75, and no f64";
  if (schedule.getTensorCores() &&
      !Arithmetic::allowsTensorCores(kernel, hardware))
    return kNoTensorCores;
  return "";
}

Attribute graft::chooseDecodeAttention(const Kernel &kernel,
                                       const Gpu &hardware) {
  auto op = cast<AttentionOp>(kernel.dominant);
  int64_t depth = getHeadSize(op.getKey()), width = getHeadSize(op.getValue());
  int64_t lanes =
      getVectorWidth(getElementTypeOrSelf(getStoredForm(op.getKey()).source),
                     std::gcd(depth, width));
  auto members =
      static_cast<int64_t>(llvm::PowerOf2Ceil(std::max(depth, width) / lanes));
  int64_t keysAtOnce = members <= kWarpSize ? 4 : 1;
  members = std::min<int64_t>(members, kWarpSize);
  int64_t blocks = kernel.ranges.getHint(
      IndexExpr::product(ArrayRef(getShape(op.getQuery())).drop_back()));
  int64_t heads = countHeadsOfBlock(op);
  // Several heads need more registers than 512 threads can each have.
  int64_t mostThreads = countWaves(blocks / heads, hardware) > 2 ? 128
                        : heads > 1                              ? 256
                                                                 : 512;
  // Each warp leaves a row for each head in shared memory.
  int64_t warpBytes =
      heads * (width + 24) *
      getElementBytes(getComputeType(op.getType().getElementType()));
  while (mostThreads / kWarpSize * warpBytes >
         hardware.getPortableSharedBytes())
    mostThreads /= 2;
  // A length that varies is likely to grow.
  IndexExpr allKeys = getShape(op.getKey()).end()[-2];
  int64_t keys = allKeys.getConstant().value_or(INT64_MAX);
  int64_t threads = kWarpSize;
  while (threads < mostThreads && threads / members * keysAtOnce < keys)
    threads *= 2;
  int64_t rounds = kernel.ranges.getMaximum(allKeys).value_or(INT64_MAX) /
                   (threads / members * keysAtOnce);
  return GpuDecodeAttentionAttr::get(
      op.getContext(), threads, keysAtOnce, lanes, heads,
      countKeyParts(blocks / heads, rounds, 2 * hardware.multiprocessors));
}

StringRef graft::checkProduct(const Kernel &kernel, const Gpu &,
                              GpuDecodeAttentionAttr schedule) {
  auto op = dyn_cast<AttentionOp>(kernel.dominant);
  if (!op || op.getDropout())
    return "it has no dropout, and gives no gradient";
  if (op.getGroupSize() % schedule.getHeads())
    return "'heads' must divide the number of heads that share their keys";
  return std::gcd(getHeadSize(op.getKey()), getHeadSize(op.getValue())) %
                 schedule.getWidth()
             ? "'width' must divide the sizes of the heads"
             : "";
}
