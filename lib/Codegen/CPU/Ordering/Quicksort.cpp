//===- Quicksort.cpp - Sorts and selects among words in place -------------===//
//
// One function serves all the kernels of a module. It leaves alone any part
// that holds no wanted place, which makes it a quickselect too. Neither its
// partition nor the network that finishes short parts branches on a word.
//
// A split that takes less than an eighth off a part is followed by one at the
// middle of the part's values. That can happen 63 times at most on the way to
// any word, so no input takes quadratic time.
//
//===----------------------------------------------------------------------===//

#include "Quicksort.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

/// These fill half the registers of AVX2.
static constexpr int64_t kNetworkWords = 32;
static_assert(kNetworkWords >= Words::kLeastPartitioned);

namespace {
/// The function's parameters. It works on the part from `Begin` to `End`.
enum Parameter { Pointer, Stride, Size, First, Last, Begin, End };

class Quicksort {
public:
  Quicksort(LoopBuilder &b, func::FuncOp function, const Words &words)
      : b(b), function(function), words(words) {}
  void emit();

private:
  Integer get(Parameter parameter) {
    return {b, function.getArgument(parameter)};
  }
  Integer sampleMedian(Integer begin, Integer end);
  Integer findMiddle(Integer begin, Integer end);
  Integers narrow(Integer begin, Integer end, Integer wasLopsided);
  void finish(Integer begin);

  LoopBuilder &b;
  func::FuncOp function;
  const Words &words;
};
} // namespace

static Integer getMedian(function_ref<Integer(int64_t)> getOneOfThree) {
  Integer first = getOneOfThree(0), second = getOneOfThree(1);
  Integer low = first.min(second), high = first.max(second);
  return high.min(getOneOfThree(2)).max(low);
}

/// A bitonic network. In each step, a lane meets the one whose number differs
/// from its own in the given bits.
static Integer sortLanes(LoopBuilder &b, Integer lanes) {
  int64_t width = getLaneCount(lanes);
  auto exchange = [&](int64_t bits) {
    SmallVector<int64_t> partners, kept;
    for (int64_t lane : llvm::seq(width)) {
      partners.push_back(lane ^ bits);
      kept.push_back(lane < partners.back() ? lane : lane + width);
    }
    Value other = vector::ShuffleOp::create(b, lanes, lanes, partners);
    Value low = lanes.min(other), high = lanes.max(other);
    lanes = {b, vector::ShuffleOp::create(b, low, high, kept).getResult()};
  };
  for (int64_t run = 1; run < width; run *= 2) {
    exchange(2 * run - 1);
    for (int64_t distance = run / 2; distance; distance /= 2)
      exchange(distance);
  }
  return lanes;
}

/// The median of three medians of three words.
Integer Quicksort::sampleMedian(Integer begin, Integer end) {
  Integer step = (end - begin) / 9;
  return getMedian([&](int64_t third) {
    return getMedian([&](int64_t sample) {
      return words.load(begin + step * (3 * third + sample));
    });
  });
}

/// The value halfway between the least word and the greatest.
Integer Quicksort::findMiddle(Integer begin, Integer end) {
  Integer any = words.load(begin);
  Integers range = repeatFor(
      b, begin, end, {any, any}, [&](Integer place, const Integers &known) {
        Integer word = words.load(place);
        return Integers{known[0].min(word), known[1].max(word)};
      });
  return (range[0] + range[1]) >> 1;
}

/// Splits a part, and gives the side to go on with. If both are wanted, a call
/// takes the smaller, so that calls nest only as deep as the size has bits.
Integers Quicksort::narrow(Integer begin, Integer end, Integer wasLopsided) {
  Value sample = sampleMedian(begin, end);
  Value pivot = b.when(wasLopsided, sample,
                       [&] { return Values{findMiddle(begin, end)}; })[0];
  Integer split = words.partition(begin, end, {b, pivot});
  Integer wantsFront = get(First) < split, wantsBack = split < get(Last);
  Integer keepsFront =
      wantsFront & (~wantsBack | (split + split > begin + end));
  b.when(wantsFront & wantsBack, [&] {
    Values arguments(function.getArguments());
    arguments[Begin] = split.where(keepsFront, begin);
    arguments[End] = end.where(keepsFront, split);
    func::CallOp::create(b, function, arguments);
  });
  Integer from = begin.where(keepsFront, split);
  Integer to = split.where(keepsFront, end);
  Integer size = end - begin;
  return {from, to, ~wasLopsided & (to - from > size - size / 8)};
}

/// Parts are in order among each other, so a sort of any window that holds a
/// part leaves every word in its own. Only a short array then needs a mask.
void Quicksort::finish(Integer begin) {
  Integer start = begin.min(get(Size) - kNetworkWords).max(0);
  Integer isLong = get(Size) >= kNetworkWords;
  Integer exists = Integer(b, b.getLane(kNetworkWords)) < get(Size);
  Value filler = b.splat(b.index(INT64_MAX), kNetworkWords);
  Values window = b.when(~isLong, filler, [&] {
    llvm::SaveAndRestore<Value> restore(b.mask, exists);
    return Values{words.load(start, kNetworkWords).where(exists, filler)};
  });
  window = b.when(isLong, window,
                  [&] { return Values{words.load(start, kNetworkWords)}; });
  Integer sorted = sortLanes(b, {b, window[0]});
  b.when(isLong, [&] { words.store(start, sorted); });
  b.when(~isLong, [&] {
    llvm::SaveAndRestore<Value> restore(b.mask, exists);
    words.store(start, sorted);
  });
}

void Quicksort::emit() {
  Integers part = repeatWhile(
      b, {get(Begin), get(End), {b, b.constant(b.getI1Type(), 0)}},
      [](const Integers &state) { return state[1] - state[0] > kNetworkWords; },
      [&](const Integers &state) {
        return narrow(state[0], state[1], state[2]);
      });
  finish(part[0]);
}

void Words::order(Integer size, Integer first, Integer last) const {
  Values arguments{memory.pointer, b.index(stride), size, first,
                   last,           b.index(0),      size};
  ModuleOp module = getModule();
  // No kernel's name has a dot.
  StringRef name = isContiguous() ? "quicksort.words" : "quicksort.strided";
  auto function = module.lookupSymbol<func::FuncOp>(name);
  if (!function) {
    LoopBuilder inner(b.getLoc(), b.getI64Type(), /*isGpu=*/false);
    inner.setInsertionPointToStart(module.getBody());
    function = func::FuncOp::create(
        inner, name, b.getFunctionType(ValueRange(arguments).getTypes(), {}));
    function.setPrivate();
    function->setAttr(
        "llvm.linkage",
        LLVM::LinkageAttr::get(b.getContext(), LLVM::Linkage::Internal));
    inner.setInsertionPointToStart(function.addEntryBlock());
    IndexExpr step =
        isContiguous() ? stride
                       : asIndex(inner, {inner, function.getArgument(Stride)});
    Words given(inner, {function.getArgument(Pointer), memory.element}, lanes,
                step);
    Quicksort(inner, function, given).emit();
    func::ReturnOp::create(inner);
  }
  func::CallOp::create(b, function, arguments);
}
