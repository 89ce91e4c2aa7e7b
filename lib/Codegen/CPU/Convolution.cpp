//===- Convolution.cpp - Register-blocked direct convolution --------------===//
//
// A tile is a run of pixels along the last spatial dimension, with one vector
// of output channels. Its windows overlap, so each input that is loaded meets
// several weights. Tiles that touch the padding have code of their own, from
// which the taps in the padding are left out.
//
//===----------------------------------------------------------------------===//

#include "CpuEmitter.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

namespace {
class ConvolutionEmitter {
public:
  ConvolutionEmitter(CpuEmitter &b, schedule::CpuConvolutionAttr schedule);
  IndexExpr emit();

private:
  Value readInput(const IndexExpr &position, const IndexExpr &channel);
  Values addTaps(const IndexExpr &start, const IndexExpr &row,
                 const IndexExpr &channel, ValueRange sums);
  Values addLines(size_t dim, const IndexExpr &start, const IndexExpr &line,
                  ValueRange sums);
  void computeTile(const IndexExpr &start, int64_t pixels);
  void computeAnyTile(const IndexExpr &tile);

  CpuEmitter &b;
  ChannelsLastConvolutionOp op;
  Shape from, to;
  /// The last spatial dimension, and the convolution's numbers for it.
  size_t last;
  int64_t window, stride, dilation, padding;
  /// The taps along it that one step of the loops takes.
  int64_t unrolled;
  int64_t inputs, outputs, positions, block;
  unsigned width;
  Memory buffer;
  /// The tile's pixel, the input that is being read, and the output channels.
  Shape pixel, source;
  IndexExpr column, group;
};
} // namespace

ConvolutionEmitter::ConvolutionEmitter(CpuEmitter &b,
                                       schedule::CpuConvolutionAttr schedule)
    : b(b), op(cast<ChannelsLastConvolutionOp>(b.kernel.dominant)),
      from(getShape(op.getInput())), to(getShape(op.getType())),
      last(from.size() - 2), window(op.getWindow().back()),
      stride(op.getStride().back()), dilation(op.getDilation().back()),
      padding(op.getPadding().back()), unrolled(window),
      inputs(op.getGroupInputs()), outputs(op.getGroupOutputs()),
      positions(schedule.getPositions()), block(schedule.getBlock()),
      width(limitWidth(schedule.getWidth(), to.back())),
      buffer(b.allocate(op.getType().getElementType(), positions * width)) {
  constexpr int64_t kMaxUnrolled = 32;
  while (unrolled > kMaxUnrolled || window % unrolled)
    --unrolled;
  if (int64_t known = to[last].getConstant().value_or(0))
    positions =
        llvm::divideCeilSigned(known, llvm::divideCeilSigned(known, positions));
}

/// One of its group's input channels for each lane.
Value ConvolutionEmitter::readInput(const IndexExpr &position,
                                    const IndexExpr &channel) {
  // A shuffle within one vector, where the general read would take two.
  bool isSquare = inputs == outputs && inputs > 1 && inputs < width &&
                  b.getWidth(group) > 1;
  source[last] = position;
  source.back() = isSquare ? column : group * inputs + channel;
  Value input = b.readPadded(op.getInput(), source, last);
  if (!isSquare)
    return input;
  SmallVector<int64_t> picks;
  for (int64_t lane : llvm::seq<int64_t>(width))
    picks.push_back(lane - lane % inputs + channel.getConstant().value_or(0));
  return b.shuffle(b.splat(input, width), picks);
}

/// `start` is where the first pixel meets the weight's row `row`.
Values ConvolutionEmitter::addTaps(const IndexExpr &start, const IndexExpr &row,
                                   const IndexExpr &channel, ValueRange sums) {
  struct Product {
    int64_t offset, tap, pixel;
  };
  auto pixels = static_cast<int64_t>(sums.size());
  SmallVector<Product> products;
  for (int64_t tap : llvm::seq(unrolled))
    for (int64_t own : llvm::seq(pixels))
      products.push_back({own * stride + tap * dilation, tap, own});
  // Either the weights stay in registers, or the inputs of one tap do.
  if (unrolled <= pixels)
    llvm::sort(products, [](const Product &lhs, const Product &rhs) {
      return std::tie(lhs.offset, lhs.tap) < std::tie(rhs.offset, rhs.tap);
    });
  DenseMap<int64_t, Value> loaded;
  Values next = sums;
  for (auto [offset, tap, own] : products) {
    IndexExpr position = start + offset;
    if (position.getConstant() &&
        (!position.isNonNegative() || (position - from[last]).isNonNegative()))
      continue;
    Value &input = loaded[offset];
    if (!input)
      input = readInput(position, channel);
    Value weight =
        b.read(op.getWeight(), {row + tap * inputs + channel, column});
    next[own] = b.apply<LLVM::FMulAddOp>({input, weight, next[own]});
  }
  return next;
}

/// Adds the lines of the window that follow from `dim` on.
Values ConvolutionEmitter::addLines(size_t dim, const IndexExpr &start,
                                    const IndexExpr &line, ValueRange sums) {
  if (dim < last) {
    int64_t size = op.getWindow()[dim - 1];
    return b.loop(size, sums, [&](const IndexExpr &tap, ValueRange before) {
      Value inside;
      source[dim] = b.confine(pixel[dim] * op.getStride()[dim - 1] +
                                  tap * op.getDilation()[dim - 1] -
                                  op.getPadding()[dim - 1],
                              from[dim], inside);
      return b.when(inside, before, [&] {
        return addLines(dim + 1, start, line * size + tap, before);
      });
    });
  }
  return b.loop(window / unrolled, sums,
                [&](const IndexExpr &step, ValueRange before) {
                  auto add = [&](const IndexExpr &channel, ValueRange running) {
                    return addTaps(start + step * unrolled * dilation,
                                   (line * window + step * unrolled) * inputs,
                                   channel, running);
                  };
                  if (b.getWidth(group) == 1 || inputs != outputs)
                    return b.loop(inputs, before, add);
                  Values running = before;
                  for (int64_t channel : llvm::seq(inputs))
                    running = add(channel, running);
                  return running;
                });
}

void ConvolutionEmitter::computeTile(const IndexExpr &start, int64_t pixels) {
  Values zeros(pixels, b.constant(buffer.element, 0, width));
  Values sums = addLines(1, start, 0, zeros);
  llvm::SaveAndRestore allLanes(b.mask, Value());
  for (int64_t own : llvm::seq(pixels))
    b.store(buffer, b.getLane(width) + own * width, sums[own]);
}

void ConvolutionEmitter::computeAnyTile(const IndexExpr &tile) {
  constexpr size_t kMaxEdges = 4;
  int64_t step = positions * stride;
  int64_t span = step - stride + (window - 1) * dilation + 1;
  IndexExpr start = tile * step - padding, room = from[last] - span + 1;
  Value isInner, isEdge;
  if (room.getConstant().value_or(1) > 0) {
    IndexExpr safe = b.confine(start, IndexExpr::max(room, 0), isInner);
    b.when(isInner,
           [&] { computeTile(b.bind(b.index(safe), room), positions); });
    if (!isInner)
      return;
    isEdge = b.apply<arith::XOrIOp>({isInner, b.constant(b.getI1Type(), 1)});
  }
  int64_t count = to[last].getConstant().value_or(0);
  SmallVector<int64_t> edges;
  for (int64_t number = 0; number * positions < count; ++number)
    if (!IndexExpr(number * step - padding).isWithin(room))
      edges.push_back(number);
  if (!count || !room.getConstant() || edges.size() > kMaxEdges)
    return b.when(isEdge, [&] { computeTile(start, positions); });
  for (int64_t number : edges)
    b.when(buildCompare(b, Predicate::Eq, b.index(tile), b.index(number)), [&] {
      computeTile(number * step - padding,
                  std::min(positions, count - number * positions));
    });
}

IndexExpr ConvolutionEmitter::emit() {
  // A vector holds whole groups, or lies within one.
  bool isAligned = width % outputs == 0 || outputs % width == 0;
  IndexExpr length = isAligned ? to.back() : outputs;
  Shape space{to.front(), to.back().floorDiv(length), length.ceilDiv(block)};
  space.append(to.begin() + 1, to.end() - 1);
  space.back() = to[last].ceilDiv(positions);
  return b.forEachTask(space, [&](const Shape &task) {
    pixel = {task.front()};
    pixel.append(task.begin() + 3, task.end());
    pixel.push_back(0);
    source = pixel;
    const IndexExpr &tile = task.back();
    IndexExpr pixels = b.getBlockSize(tile, positions, to[last]);
    b.forEachVector(
        b.getBlockSize(task[2], block, length), width,
        [&](const IndexExpr &offset) {
          column = task[1] * length + task[2] * block + offset;
          group = length == outputs ? task[1] : column.floorDiv(outputs);
          computeAnyTile(tile);
          b.forEach(pixels, [&](const IndexExpr &own) {
            Shape index = pixel;
            index[last] = b.bind(b.index(tile * positions + own), to[last]);
            index.back() = column;
            b.emitEpilogue(index,
                           b.load(buffer, own * width + b.getLane(width)));
          });
        });
  });
}

IndexExpr graft::emit(CpuEmitter &b, schedule::CpuConvolutionAttr schedule) {
  return ConvolutionEmitter(b, schedule).emit();
}
