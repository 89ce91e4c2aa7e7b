//===- Schedule.cpp - The schedule dialect, and its limits ----------------===//

#include "graft/Dialect/Schedule/Schedule.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace graft::schedule;

#include "graft/Dialect/Schedule/ScheduleDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "graft/Dialect/Schedule/ScheduleAttrs.cpp.inc"

void ScheduleDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "graft/Dialect/Schedule/ScheduleAttrs.cpp.inc"
      >();
}

using EmitError = function_ref<InFlightDiagnostic()>;

namespace {
/// Reports the first rule that is broken. A rule may rely on those before it.
class Rules {
public:
  explicit Rules(EmitError emitError) : emitError(emitError) {}
  operator LogicalResult() const { return success(holds); }

  Rules &require(function_ref<bool()> rule, const Twine &message) {
    if (holds && !rule()) {
      emitError() << message;
      holds = false;
    }
    return *this;
  }
  Rules &range(StringRef name, int64_t value, int64_t least, int64_t most) {
    return require([&] { return value >= least && value <= most; },
                   "'" + name + "' must be from " + Twine(least) + " to " +
                       Twine(most));
  }
  Rules &power(StringRef name, int64_t value, int64_t least, int64_t most) {
    return require(
        [&] {
          return value >= least && value <= most && llvm::isPowerOf2_64(value);
        },
        "'" + name + "' must be a power of two from " + Twine(least) + " to " +
            Twine(most));
  }
  Rules &multiple(StringRef name, int64_t value, StringRef of, int64_t unit) {
    return require([&] { return value % unit == 0; },
                   "'" + name + "' must be a multiple of '" + of + "'");
  }
  Rules &threads(int64_t count) { return power("threads", count, 32, 1024); }
  Rules &parts(int64_t count) { return range("parts", count, 1, 64); }

private:
  EmitError emitError;
  bool holds = true;
};
} // namespace

LogicalResult CpuLoopAttr::verify(EmitError emitError, int64_t width,
                                  int64_t block, int64_t reductionWidth) {
  return Rules(emitError)
      .power("width", width, 1, 256)
      .range("block", block, 0, 1 << 30)
      .multiple("block", block, "width", width)
      .power("reduction_width", reductionWidth, 1, 256);
}

LogicalResult CpuOrderedScatterAttr::verify(EmitError emitError, int64_t width,
                                            int64_t block) {
  return CpuLoopAttr::verify(emitError, width, block, 1);
}

LogicalResult CpuTransposeAttr::verify(EmitError emitError, int64_t width,
                                       int64_t block) {
  return Rules(emitError)
      .power("width", width, 2, 16)
      .power("block", block, width, 64);
}

LogicalResult CpuInterleaveAttr::verify(EmitError emitError, int64_t width,
                                        int64_t block) {
  return Rules(emitError)
      .power("width", width, 2, 64)
      .power("block", block, width, 1 << 20);
}

LogicalResult CpuGatherAttr::verify(EmitError emitError, int64_t width,
                                    int64_t block) {
  return Rules(emitError)
      .power("width", width, 2, 64)
      .range("block", block, 1, 1 << 20);
}

LogicalResult CpuConvolutionAttr::verify(EmitError emitError, int64_t positions,
                                         int64_t width, int64_t block) {
  return Rules(emitError)
      .range("positions", positions, 1, 28)
      .power("width", width, 2, 64)
      .power("block", block, width, 1 << 20);
}

LogicalResult CpuWinogradAttr::verify(EmitError emitError, int64_t tiles,
                                      int64_t panels, int64_t depth,
                                      int64_t rows, int64_t columns,
                                      int64_t width) {
  if (failed(CpuMatmulAttr::verify(emitError, rows, columns, width, 1, 1, false,
                                   false)))
    return failure();
  return Rules(emitError)
      .range("tiles", tiles, 1, 128)
      .range("panels", panels, 1, 64)
      .power("depth", depth, width, 512)
      .require([&] { return tiles * (depth + panels * columns) <= 7168; },
               "its buffers must fit the stack: tiles * (depth + panels * "
               "columns) can be at most 7168");
}

LogicalResult CpuMatmulAttr::verify(EmitError emitError, int64_t rows,
                                    int64_t columns, int64_t width,
                                    int64_t block, int64_t unroll, bool, bool) {
  return Rules(emitError)
      .range("rows", rows, 1, 16)
      .power("width", width, 2, 64)
      .range("columns", columns, width, 8 * width)
      .multiple("columns", columns, "width", width)
      .range("block", block, 1, 1 << 16)
      .range("unroll", unroll, 1, 16);
}

LogicalResult CpuAttentionAttr::verify(EmitError emitError, int64_t queries,
                                       int64_t keys, int64_t rows,
                                       int64_t width) {
  return Rules(emitError)
      .power("width", width, 2, 16)
      .range("queries", queries, width, 8 * width)
      .multiple("queries", queries, "width", width)
      .range("keys", keys, 1, 256)
      .range("rows", rows, 1, 16);
}

LogicalResult CpuDecodeAttentionAttr::verify(EmitError emitError,
                                             int64_t queries, int64_t width) {
  return Rules(emitError)
      .range("queries", queries, 1, 64)
      .power("width", width, 2, 16);
}

LogicalResult CpuScanAttr::verify(EmitError emitError, int64_t width) {
  return Rules(emitError).power("width", width, 1, 64);
}

LogicalResult GpuLoopAttr::verify(EmitError emitError, int64_t threads,
                                  int64_t width) {
  return Rules(emitError).threads(threads).power("width", width, 1, 16);
}

LogicalResult GpuOrderedScatterAttr::verify(EmitError emitError,
                                            int64_t threads) {
  return Rules(emitError).threads(threads);
}

LogicalResult GpuColumnsAttr::verify(EmitError emitError, int64_t across,
                                     int64_t split, int64_t width) {
  return Rules(emitError)
      .power("across", across, 1, 32)
      .power("split", split, 1, 1024)
      .power("width", width, 1, 16)
      .power("across * split", across * split, 32, 1024);
}

LogicalResult GpuTransposeAttr::verify(EmitError emitError, int64_t threads,
                                       int64_t tile) {
  return Rules(emitError)
      .threads(threads)
      .power("tile", tile, 8, 32)
      .require([&] { return threads <= tile * tile; },
               "a tile must have an element for each thread");
}

LogicalResult GpuRowsAttr::verify(EmitError emitError, int64_t threads,
                                  int64_t team, int64_t rows, int64_t width,
                                  int64_t group, int64_t stride) {
  return Rules(emitError)
      .threads(threads)
      .power("team", team, 1, threads)
      .range("rows", rows, 1, 1 << 20)
      .power("width", width, 1, 16)
      .range("group", group, 1, 8)
      .range("stride", stride, 1, group > 1 ? 1 << 20 : 1);
}

LogicalResult GpuMatmulAttr::verify(EmitError emitError, int64_t rows,
                                    int64_t columns, int64_t depth,
                                    int64_t warpRows, int64_t warpColumns,
                                    int64_t splitK, int64_t stages,
                                    bool tensorCores, int64_t parts) {
  return Rules(emitError)
      .power("rows", rows, 16, 256)
      .power("columns", columns, 16, 256)
      .power("warp_rows", warpRows, tensorCores ? 16 : 32, rows)
      .power("warp_columns", warpColumns, 16, columns)
      .power("split_k", splitK, 1, 32)
      .power("depth", depth, 4 * splitK, 1024)
      .range("stages", stages, 1, 8)
      .parts(parts)
      .require([&] { return warpRows * warpColumns <= 4096; },
               "the sums of a warp must fit its registers: at most 4096")
      .require(
          [&] {
            return splitK * (rows / warpRows) * (columns / warpColumns) <= 32;
          },
          "a block can have at most 32 warps");
}

LogicalResult GpuIntegerDotsAttr::verify(EmitError emitError, int64_t threads,
                                         int64_t team, int64_t rows) {
  return Rules(emitError)
      .threads(threads)
      .power("team", team, 1, 32)
      .range("rows", rows, 1, 8);
}

LogicalResult GpuIntegerTilesAttr::verify(EmitError emitError, int64_t threads,
                                          int64_t rows, int64_t columns) {
  return Rules(emitError)
      .power("threads", threads, 32, 256)
      .power("rows", rows, 16, 64)
      .power("columns", columns, 8, 32);
}

LogicalResult GpuFlashAttentionAttr::verify(EmitError emitError,
                                            int64_t queries, int64_t keys,
                                            int64_t splitK, bool,
                                            int64_t parts) {
  return Rules(emitError)
      .power("queries", queries, 16, 256)
      .power("split_k", splitK, 1, 16)
      .power("keys", keys, 16 * splitK, 128 * splitK)
      .parts(parts)
      .require([&] { return queries / 16 * splitK <= 16; },
               "a block can have at most 16 warps");
}

LogicalResult GpuDecodeAttentionAttr::verify(EmitError emitError,
                                             int64_t threads, int64_t keys,
                                             int64_t width, int64_t heads,
                                             int64_t parts) {
  return Rules(emitError)
      .threads(threads)
      .parts(parts)
      .range("keys", keys, 1, 8)
      .range("heads", heads, 1, 8)
      .power("width", width, 1, 16);
}

LogicalResult GpuScanAttr::verify(EmitError emitError, int64_t threads,
                                  int64_t team) {
  return Rules(emitError).threads(threads).require(
      [&] { return team == 1 || team == 32; }, "'team' must be 1 or 32");
}

LogicalResult GpuSortAttr::verify(EmitError emitError, int64_t threads) {
  return Rules(emitError).threads(threads);
}
