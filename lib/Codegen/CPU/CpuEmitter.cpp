//===- CpuEmitter.cpp - What the emitters of CPU kernels share ------------===//

#include "CpuEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

#include <numeric>

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

CpuEmitter::CpuEmitter(const Kernel &kernel, const Processor &processor,
                       ModuleOp module)
    : ElementEmitter(kernel, IntegerType::get(module.getContext(), 64),
                     /*isGpu=*/false),
      processor(processor) {
  Type pointer = LLVM::LLVMPointerType::get(getContext()), i64 = getI64Type();
  setInsertionPointToEnd(module.getBody());
  entry = func::FuncOp::create(*this, kernel.function.getName(),
                               getFunctionType({pointer, i64, i64}, {}))
              .addEntryBlock();
  setInsertionPointToStart(entry);
  setInsertionPoint(func::ReturnOp::create(*this));
  Values parameters;
  Memory table{entry->getArgument(0), i64};
  for (unsigned slot :
       llvm::seq<unsigned>(kernel.getNumPointers() + kernel.symbols.size()))
    parameters.push_back(LLVM::LoadOp::create(
        *this, slot < kernel.getNumPointers() ? pointer : i64,
        getAddress(table, slot)));
  setParameters(parameters);
}

IndexExpr CpuEmitter::forEachTask(ArrayRef<IndexExpr> space,
                                  function_ref<void(Shape)> body) {
  IndexExpr tasks = IndexExpr::product(space);
  if (tasks == 0)
    return tasks;
  IndexExpr begin = bind(entry->getArgument(1), tasks + 1);
  IndexExpr end = bind(entry->getArgument(2), tasks + 1);
  loop(begin, end, tasks, {}, [&](const IndexExpr &task, ValueRange) {
    // Variables of their own keep these divisions out of every later index.
    Shape point = delinearize(task, space);
    for (auto [position, extent] : llvm::zip(point, space))
      position = bind(index(position), extent);
    body(point);
    return Values();
  });
  return tasks;
}

Values CpuEmitter::loopVectors(const IndexExpr &extent, unsigned width,
                               ValueRange inits, LoopBody body) {
  IndexExpr lane = getLane(width), whole = extent.floorDiv(width);
  Values results =
      loop(whole, inits, [&](const IndexExpr &vector, ValueRange running) {
        return body(vector * width + lane, running);
      });
  return finishVectors(extent, width, results, body);
}

Values CpuEmitter::finishVectors(const IndexExpr &extent, unsigned width,
                                 ValueRange results, LoopBody body) {
  if (extent.isMultipleOf(width))
    return results;
  IndexExpr lane = getLane(width), whole = extent.floorDiv(width);
  return when(isBelow(whole * width, extent), results, [&] {
    // A variable hides that some lanes lie past the end, which are masked.
    IndexExpr first =
        extent.getConstant()
            ? whole * width
            : bind(index(whole), extent.ceilDiv(width) + 1) * width;
    llvm::SaveAndRestore restore(mask,
                                 splat(isBelow(first + lane, extent), width));
    return body(first + lane, results);
  });
}

void CpuEmitter::forEachVector(const IndexExpr &extent, unsigned width,
                               function_ref<void(const IndexExpr &)> body) {
  loopVectors(extent, width, {}, [&](const IndexExpr &position, ValueRange) {
    body(position);
    return Values();
  });
}

IndexExpr CpuEmitter::getBlockSize(const IndexExpr &block, int64_t size,
                                   const IndexExpr &extent) {
  if (extent.isMultipleOf(size))
    return size;
  if (extent.getConstant().value_or(size) < size)
    return extent;
  // A factor that every size has can spare a loop its masked end.
  int64_t unit = std::gcd(extent.getConstant().value_or(1), size);
  int64_t most = size / unit;
  return bind(index(IndexExpr::min(extent.floorDiv(unit) - block * most, most)),
              most + 1) *
         unit;
}

Memory CpuEmitter::allocate(Type element, int64_t count) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(entry);
  return {LLVM::AllocaOp::create(*this,
                                 LLVM::LLVMPointerType::get(getContext()),
                                 element, index(count), kCacheLine),
          element};
}

void CpuEmitter::prefetch(const Place &place, const IndexExpr &bytes) {
  constexpr unsigned kRead = 0, kSecondLevel = 2, kData = 1;
  Memory line{getAddress(place.memory, place.offset), getI8Type()};
  LLVM::Prefetch::create(*this, getAddress(line, bytes), kRead, kSecondLevel,
                         kData);
}

Value CpuEmitter::getZeros() {
  constexpr int64_t kWidestVector = 64;
  if (zeros)
    return zeros;
  Memory memory = allocate(getF64Type(), kWidestVector);
  InsertionGuard guard(*this);
  llvm::SaveAndRestore allLanes(mask, Value());
  setInsertionPointAfterValue(memory.pointer);
  store(memory, getLane(kWidestVector), constant(memory.element, 0));
  return zeros = memory.pointer;
}

Value CpuEmitter::readPadded(Value tensor, Shape index, ArrayRef<size_t> dims) {
  Shape shape = getShape(tensor);
  Value inside;
  std::optional<Place> place = locate(tensor, index);
  for (size_t dim : dims)
    index[dim] = confine(index[dim], shape[dim], inside);
  if (!inside)
    return read(tensor, index);
  Type element = getElementTypeOrSelf(tensor);
  std::optional<IndexExpr> base = place && place->memory.element == element
                                      ? getVectorBase(place->offset)
                                      : std::nullopt;
  if (!base) {
    unsigned width = getIndexWidth(index);
    return when(inside, constant(element, 0, width),
                [&] { return Values{splat(read(tensor, index), width)}; })[0];
  }
  // Choosing between two addresses takes no branch.
  Value address = LLVM::SelectOp::create(
      *this, inside, getAddress(place->memory, *base), getZeros());
  return load({address, element}, place->offset - *base);
}

/// Exchanges one bit of the row's number with that of the lane's.
static void exchange(CpuEmitter &b, Value &upper, Value &lower, int64_t bit) {
  int64_t size = getLaneCount(upper);
  SmallVector<int64_t> low, high;
  for (int64_t lane : llvm::seq(size)) {
    low.push_back(lane & bit ? size + lane - bit : lane);
    high.push_back(low.back() + bit);
  }
  Value first = vector::ShuffleOp::create(b, upper, lower, low);
  lower = vector::ShuffleOp::create(b, upper, lower, high);
  upper = first;
}

void CpuEmitter::transpose(Values &square) {
  auto size = static_cast<int64_t>(square.size());
  for (int64_t bit = size / 2; bit; bit /= 2)
    for (int64_t row : llvm::seq(size))
      if (!(row & bit))
        exchange(*this, square[row], square[row + bit], bit);
}

Value CpuEmitter::addLanes(Values square) {
  for (auto bit = static_cast<int64_t>(square.size()) / 2; bit; bit /= 2) {
    for (int64_t row : llvm::seq(bit)) {
      exchange(*this, square[row], square[row + bit], bit);
      square[row] = apply<arith::AddFOp>({square[row], square[row + bit]});
    }
  }
  return square.front();
}

void CpuEmitter::copyTransposed(const Place &from, int64_t fromPitch,
                                const Place &to, int64_t toPitch) {
  Values square;
  for (int64_t row : llvm::seq<int64_t>(getWidth(from.offset)))
    square.push_back(load(from.memory, from.offset + row * fromPitch));
  transpose(square);
  for (int64_t row : llvm::seq<int64_t>(getWidth(to.offset)))
    store(to.memory, to.offset + row * toPitch, square[row]);
}

Value CpuEmitter::loadPair(const Memory &memory, const IndexExpr &offset) {
  return LLVM::LoadOp::create(*this, getI32Type(), getAddress(memory, offset),
                              /*alignment=*/2);
}

Values CpuEmitter::addProducts(function_ref<Value(unsigned row)> left,
                               ValueRange right, ValueRange sums) {
  unsigned width = getLaneCount(sums.front());
  Values next;
  for (unsigned row : llvm::seq<unsigned>(sums.size() / right.size())) {
    Value uniform = splat(left(row), width);
    for (Value factor : right)
      next.push_back(vector::FMAOp::create(*this, uniform, splat(factor, width),
                                           sums[next.size()]));
  }
  return next;
}

unsigned graft::limitWidth(unsigned width, const IndexExpr &extent) {
  std::optional<int64_t> known = extent.getConstant();
  if (!known)
    return width;
  return std::min<uint64_t>(width, llvm::bit_ceil<uint64_t>(*known));
}

IndexExpr RowTiles::getFirst(CpuEmitter &b, const IndexExpr &tile) const {
  if (!extent.getConstant())
    return b.bind(b.index(tile * most), extent);
  IndexExpr least = extent.floorDiv(count);
  return b.bind(b.index(tile * least + IndexExpr::min(tile, extent.mod(count))),
                extent - least + 1);
}

IndexExpr RowTiles::getSize(CpuEmitter &b, const IndexExpr &tile) const {
  if (!extent.getConstant())
    return b.getBlockSize(tile, most, extent);
  IndexExpr least = extent.floorDiv(count), larger = extent.mod(count);
  if (larger == 0)
    return least;
  IndexExpr more = IndexExpr::max(IndexExpr::min(larger - tile, 1), 0);
  return b.bind(b.index(least + more), least + 2);
}

void RowTiles::withRows(CpuEmitter &b, const IndexExpr &tile,
                        function_ref<void(const Shape &)> body) const {
  IndexExpr first = getFirst(b, tile);
  auto emit = [&](int64_t size) {
    Shape rows;
    IndexExpr start = extent.getConstant()
                          ? b.bind(b.index(first), extent - size + 1)
                          : first;
    for (int64_t row : llvm::seq(size))
      rows.push_back(b.clamp(start + row, extent));
    body(rows);
  };
  // Fewer than four rows take as long, as each sum waits for the one before.
  int64_t small = std::min<int64_t>(4, most), large = most;
  if (std::optional<int64_t> rows = extent.getConstant()) {
    int64_t tiles = count.getConstant().value_or(1);
    small = *rows / tiles;
    large = small + 1;
    if (*rows % tiles == 0)
      return emit(small);
  }
  if (small == large)
    return emit(small);
  IndexExpr size = getSize(b, tile);
  b.when(b.isBelow(small, size), [&] { emit(large); });
  b.when(b.isBelow(size, small + 1), [&] { emit(small); });
}
