//===- Tile.cpp - Blocks of matrices in shared memory ---------------------===//

#include "Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

/// The narrowest type that holds the factors of the dominant op exactly.
static Type getExactType(const Kernel &kernel) {
  SmallVector<Type> types;
  Operation *op = kernel.dominant;
  size_t factors = isa<AttentionGradientOp>(op) ? 4
                   : isa<AttentionOp>(op)       ? 3
                                                : 2;
  for (Value operand : op->getOperands().take_front(factors))
    types.push_back(getElementTypeOrSelf(
        findSource(operand, getAnyIndex(getShape(operand))).tensor));
  // Either half type holds an int8, or a float of 8 bits.
  llvm::erase_if(
      types, [](Type type) { return type.isInteger(8) || type.isFloat(8); });
  Type wide = Arithmetic(kernel, false).element;
  return wide.isF32() && !types.empty() && llvm::all_equal(types) ? types[0]
                                                                  : wide;
}

bool Arithmetic::allowsTensorCores(const Kernel &kernel, const Gpu &hardware) {
  Type element = getExactType(kernel);
  if (hardware.mma.depth < kMmaShape.depth || element.isF64())
    return false;
  return !element.isF32() || (kernel.emitter == Emitter::Matmul &&
                              kernel.function->hasAttr(attr::kTf32));
}

Arithmetic::Arithmetic(const Kernel &kernel, bool usesTensorCores)
    : element(usesTensorCores ? getExactType(kernel)
                              : getComputeType(getElementTypeOrSelf(
                                    kernel.dominant->getOperand(0)))),
      usesTensorCores(usesTensorCores) {}

std::pair<TileShape, TileShape> graft::getOperandTiles(const Kernel &kernel,
                                                       int64_t rows,
                                                       int64_t columns,
                                                       int64_t depth) {
  StoredForm left = getStoredForm(kernel.dominant->getOperand(0));
  StoredForm right = getStoredForm(kernel.dominant->getOperand(1));
  // A group starts at any row, so its vectors cannot run down a column.
  bool alongRows = left.hasContiguousRows || !left.hasContiguousColumns ||
                   isa<GroupedMatmulOp>(kernel.dominant);
  return {{rows, depth, true, alongRows},
          {columns, depth, false, !right.hasContiguousRows}};
}

int64_t TileShape::getPitch(const Arithmetic &arithmetic) const {
  // Across lines, a fragment of f32 is read a word at a time.
  bool isPadded = arithmetic.usesTensorCores && arithmetic.element.isF32();
  return hasStepsInnermost ? steps : lines + (isPadded ? 8 : 0);
}

Tile::Tile(GpuEmitter &b, const Arithmetic &arithmetic, Value tensor,
           const TileShape &shape, int64_t slots)
    : shape(shape), memory(b.allocateShared(arithmetic.element,
                                            slots * shape.getSize(arithmetic))),
      b(b), tensor(tensor), pitch(shape.getPitch(arithmetic)),
      size(shape.getSize(arithmetic)), unit(arithmetic.getBytes() == 2 ? 8 : 4),
      shuffled(shape.hasStepsInnermost || unit == 8 ? std::gcd(pitch / unit, 8)
                                                    : 1) {}

IndexExpr Tile::getStoredOffset(const IndexExpr &slot, const IndexExpr &row,
                                const IndexExpr &column) const {
  IndexExpr start = slot * size + row * pitch;
  if (shuffled == 1)
    return start + column;
  IndexExpr vector = column.floorDiv(unit);
  Value moved = b.apply<arith::XOrIOp>(
      {b.index(vector.mod(shuffled)),
       b.index(row.floorDiv(8 / shuffled).mod(shuffled))});
  return start +
         (vector.floorDiv(shuffled) * shuffled + b.bind(moved, shuffled)) *
             unit +
         column.mod(unit);
}

IndexExpr Tile::getOffset(const IndexExpr &slot, const IndexExpr &line,
                          const IndexExpr &step) const {
  return shape.hasStepsInnermost ? getStoredOffset(slot, line, step)
                                 : getStoredOffset(slot, step, line);
}

bool Tile::copyAsync(const GpuEmitter::Place &source, const IndexExpr &offset,
                     Value inside, Value owned) const {
  constexpr unsigned kGlobalSpace = 1;
  unsigned bytes = b.getWidth(offset) * getElementBytes(memory.element);
  if (!b.hardware.hasAsyncCopy || bytes < 4 ||
      source.memory.element != memory.element ||
      b.getWidth(source.offset) != b.getWidth(offset))
    return false;
  std::optional<IndexExpr> from = b.getVectorBase(source.offset);
  if (!from)
    return false;
  b.when(owned, [&] {
    Value global = LLVM::AddrSpaceCastOp::create(
        b, LLVM::LLVMPointerType::get(b.getContext(), kGlobalSpace),
        b.getAddress(source.memory, *from));
    // The bytes that are not copied become zero.
    Value copied = inside ? b.select(inside, b.constant(b.getI32Type(), bytes),
                                     b.constant(b.getI32Type(), 0))
                          : Value();
    NVVM::CpAsyncOp::create(
        b, b.getAddress(memory, offset - b.getLane(b.getWidth(offset))), global,
        bytes,
        bytes == kVectorBytes ? NVVM::LoadCacheModifierKind::CG
                              : NVVM::LoadCacheModifierKind::CA,
        copied);
  });
  return true;
}

void Tile::fill(const IndexExpr &slot, ArrayRef<IndexExpr> batch,
                const IndexExpr &firstLine, const IndexExpr &firstStep,
                Stores &stores) const {
  // Each of these has the outer dimension in shared memory first.
  Shape extents(ArrayRef(getShape(tensor)).take_back(2));
  Shape first{firstLine, firstStep};
  int64_t outer = shape.lines, inner = shape.steps;
  bool isTransposed = shape.hasStepsLast != shape.hasStepsInnermost;
  if (isTransposed)
    std::swap(extents[0], extents[1]);
  if (!shape.hasStepsInnermost) {
    std::swap(first[0], first[1]);
    std::swap(outer, inner);
  }
  unsigned width = getVectorWidth(memory.element, extents[1]);
  IndexExpr lane = b.getLane(width), vectors = extents[1].floorDiv(width);
  int64_t across = inner / width, count = outer * across;
  for (int64_t start = 0; start < count; start += b.launchShape.threads) {
    IndexExpr number = b.thread + start;
    IndexExpr row = number.floorDiv(across), vector = number.mod(across);
    IndexExpr sourceRow = first[0] + row;
    IndexExpr sourceVector = first[1].floorDiv(width) + vector;
    Value owned = b.isBelow(number, count);
    Value inside = b.both(b.isBelow(sourceRow, extents[0]),
                          b.isBelow(sourceVector, vectors));
    Shape index(batch);
    index.push_back(b.clamp(sourceRow, extents[0]));
    index.push_back(b.clamp(sourceVector, vectors) * width + lane);
    if (isTransposed)
      std::swap(index.end()[-2], index.back());
    IndexExpr offset = getStoredOffset(slot, row, vector * width) + lane;
    std::optional<GpuEmitter::Place> source =
        b.locateInMargins(tensor, index, inside);
    if (source && copyAsync(*source, offset, inside, owned))
      continue;
    bool isPlain = source && getComputeType(source->memory.element) ==
                                 getComputeType(memory.element);
    Value value = b.select(inside,
                           isPlain ? b.load(source->memory, source->offset)
                                   : b.read(tensor, index),
                           b.constant(memory.element, 0));
    stores.emplace_back(
        [=] { b.when(owned, [&] { b.store(memory, offset, value); }); });
  }
}

static IndexExpr getSlot(GpuEmitter &b, const IndexExpr &stage, int64_t slots) {
  return slots == 1 ? 0 : b.bind(b.index(stage.mod(slots)), slots);
}

static int64_t countAhead(int64_t slots) {
  return std::max<int64_t>(slots - 1, 1);
}

static void fillStage(GpuEmitter &b, const IndexExpr &stage,
                      const IndexExpr &count, const IndexExpr &extent,
                      int64_t slots, StageFiller fill) {
  b.when(b.isBelow(stage, count), [&] {
    Tile::Stores stores;
    fill(b.bind(b.index(stage), extent), getSlot(b, stage, slots), stores);
    for (const std::function<void()> &store : stores)
      store();
  });
}

/// Its copies join the first group that is committed.
void graft::fillAhead(GpuEmitter &b, const IndexExpr &count,
                      const IndexExpr &extent, int64_t slots,
                      StageFiller fill) {
  if (count != 0)
    b.forEach(countAhead(slots), [&](const IndexExpr &stage) {
      fillStage(b, stage, count, extent, slots, fill);
    });
}

Values graft::runPipeline(
    GpuEmitter &b, const IndexExpr &count, const IndexExpr &extent,
    int64_t slots, ValueRange inits, StageFiller fill,
    function_ref<Values(const IndexExpr &, const IndexExpr &, ValueRange)>
        compute) {
  if (count == 0)
    return inits;
  // Every stage commits a group, even an empty one, so that waits can count.
  auto start = [&](const IndexExpr &stage) {
    fillStage(b, stage, count, extent, slots, fill);
    if (b.hardware.hasAsyncCopy)
      NVVM::CpAsyncCommitGroupOp::create(b);
  };
  int64_t ahead = countAhead(slots);
  b.forEach(ahead, start);
  return b.loop(
      0, count, extent, inits, [&](const IndexExpr &stage, ValueRange running) {
        if (b.hardware.hasAsyncCopy)
          NVVM::CpAsyncWaitGroupOp::create(b, ahead - 1);
        // This also frees the slot that the last round read.
        b.barrier();
        if (count.getConstant().value_or(INT64_MAX) > ahead && slots > 1)
          start(stage + ahead);
        else if (b.hardware.hasAsyncCopy)
          NVVM::CpAsyncCommitGroupOp::create(b);
        return compute(stage, getSlot(b, stage, slots), running);
      });
}
