//===- CpuEmitter.h - Emitters of CPU kernels -------------------*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_CPUEMITTER_H
#define GRAFT_LIB_CODEGEN_CPU_CPUEMITTER_H

#include "Processor.h"
#include "graft/Codegen/Emit/ElementEmitter.h"
#include "graft/Dialect/Schedule/Schedule.h"

namespace graft {

/// Writes `void kernel(const int64_t *parameters, int64_t begin, int64_t end)`,
/// which runs the tasks from `begin` to `end`.
class CpuEmitter : public ElementEmitter {
public:
  CpuEmitter(const Kernel &kernel, const Processor &processor,
             mlir::ModuleOp module);

  /// Runs `body` for the caller's share of the points of `space`, and gives the
  /// number of them all.
  IndexExpr forEachTask(llvm::ArrayRef<IndexExpr> space,
                        llvm::function_ref<void(Shape)> body);
  /// Runs over `[0, extent)` in vectors, the last of them masked.
  Values loopVectors(const IndexExpr &extent, unsigned width,
                     mlir::ValueRange inits, LoopBody body);
  /// Runs that masked vector alone, if there is one, on the others' results.
  Values finishVectors(const IndexExpr &extent, unsigned width,
                       mlir::ValueRange results, LoopBody body);
  void forEachVector(const IndexExpr &extent, unsigned width,
                     llvm::function_ref<void(const IndexExpr &)> body);
  /// The size of block `block` when `extent` is cut into blocks of `size`.
  IndexExpr getBlockSize(const IndexExpr &block, int64_t size,
                         const IndexExpr &extent);
  /// An array on the stack.
  Memory allocate(mlir::Type element, int64_t count);

  /// Asks for the cache line that lies `bytes` after a place.
  void prefetch(const Place &place, const IndexExpr &bytes);

  /// Reads a tensor that has zeros all around it. `dims` may be out of range.
  Value readPadded(Value tensor, Shape index, llvm::ArrayRef<size_t> dims);
  /// Transposes as many vectors as each has lanes.
  void transpose(Values &square);
  /// Likewise, and adds up the vectors: lane `i` is the sum of `square[i]`.
  Value addLanes(Values square);
  /// Transposes from memory to memory, given the first vector of each square.
  void copyTransposed(const Place &from, int64_t fromPitch, const Place &to,
                      int64_t toPitch);

  /// Two neighbouring elements of 16 bits, as an i32.
  Value loadPair(const Memory &memory, const IndexExpr &offset);

  /// Adds the outer product of uniform and vector factors to row-major sums.
  Values addProducts(llvm::function_ref<Value(unsigned row)> left,
                     mlir::ValueRange right, mlir::ValueRange sums);

  const Processor &processor;

private:
  Value getZeros();

  mlir::Block *entry;
  Value zeros;
};

/// Cuts an extent into register tiles. Those of a fixed extent differ by at
/// most one row, since a thin tile at the edge would leave the multipliers
/// idle.
class RowTiles {
public:
  RowTiles(const IndexExpr &extent, int64_t most)
      : count(extent.ceilDiv(most)), extent(extent), most(most) {}

  /// A tile's first row, and how many of its rows exist.
  IndexExpr getFirst(CpuEmitter &b, const IndexExpr &tile) const;
  IndexExpr getSize(CpuEmitter &b, const IndexExpr &tile) const;
  /// Emits `body` for each size of tile, to run for the size of this one. Where
  /// the extent is not fixed, the last row may be repeated.
  void withRows(CpuEmitter &b, const IndexExpr &tile,
                llvm::function_ref<void(const Shape &rows)> body) const;

  IndexExpr count;

private:
  IndexExpr extent;
  int64_t most;
};

/// A width that is no greater than a short row needs.
unsigned limitWidth(unsigned width, const IndexExpr &extent);

/// Whether a loop kernel's inputs lie mostly across the rows of its results.
bool readsAcrossRows(const Kernel &kernel);
/// Whether its rows have a few elements each, and follow one another in memory.
bool hasShortRows(const Kernel &kernel);
/// For a loop kernel that gathers along its rows: a dimension along which the
/// positions stay the same.
std::optional<int64_t> findPlanes(const Kernel &kernel);
/// Whether the updates in one row of a scatter all go to different places.
bool hasDistinctLanes(ScatterOp scatter);

/// Each gives its number of tasks.
IndexExpr emit(CpuEmitter &b, schedule::CpuLoopAttr schedule);
IndexExpr emit(CpuEmitter &b, schedule::CpuSerialAttr schedule);
IndexExpr emit(CpuEmitter &b, schedule::CpuOrderedScatterAttr schedule);
IndexExpr emit(CpuEmitter &b, schedule::CpuTransposeAttr schedule);
IndexExpr emit(CpuEmitter &b, schedule::CpuInterleaveAttr schedule);
IndexExpr emit(CpuEmitter &b, schedule::CpuGatherAttr schedule);
IndexExpr emit(CpuEmitter &b, schedule::CpuMatmulAttr schedule);
IndexExpr emit(CpuEmitter &b, schedule::CpuConvolutionAttr schedule);
IndexExpr emit(CpuEmitter &b, schedule::CpuWinogradAttr schedule);
IndexExpr emit(CpuEmitter &b, schedule::CpuAttentionAttr schedule);
IndexExpr emit(CpuEmitter &b, schedule::CpuDecodeAttentionAttr schedule);
IndexExpr emit(CpuEmitter &b, schedule::CpuScanAttr schedule);
IndexExpr emit(CpuEmitter &b, schedule::CpuSortAttr schedule);

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_CPUEMITTER_H
