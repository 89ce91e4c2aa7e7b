//===- Partition.cpp - Splits words around a pivot, in place --------------===//
//
// A vector is permuted so that its lesser words come first, and is then stored
// whole at both ends of the part. Each end keeps its own words, and the next
// store covers the rest. Two blocks wait in registers, which leaves room for
// that as long as each new block is read from the end that has less.
//
//===----------------------------------------------------------------------===//

#include "Quicksort.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace graft;

static constexpr int64_t kBlockWords = Words::kLeastPartitioned / 2;
/// The bits of a lane's number in an entry of the table below.
static constexpr int64_t kLaneBits = 4;

/// For each set of lanes, the order that puts those first.
static Memory getPermutations(LoopBuilder &b, ModuleOp module, unsigned lanes) {
  constexpr StringRef kName = "quicksort.permutations";
  auto table = module.lookupSymbol<LLVM::GlobalOp>(kName);
  if (!table) {
    SmallVector<int32_t> entries;
    for (unsigned set : llvm::seq(1u << lanes)) {
      auto order = llvm::to_vector(llvm::seq(lanes));
      llvm::sort(order, [&](unsigned lhs, unsigned rhs) {
        return std::pair(~set >> lhs & 1, lhs) <
               std::pair(~set >> rhs & 1, rhs);
      });
      int32_t &entry = entries.emplace_back(0);
      for (unsigned lane : llvm::reverse(order))
        entry = entry << kLaneBits | static_cast<int32_t>(lane);
    }
    OpBuilder builder = OpBuilder::atBlockBegin(module.getBody());
    table = LLVM::GlobalOp::create(
        builder, b.getLoc(),
        LLVM::LLVMArrayType::get(b.getI32Type(), entries.size()),
        /*isConstant=*/true, LLVM::Linkage::Internal, kName,
        b.getI32TensorAttr(entries));
  }
  return {LLVM::AddressOfOp::create(b, table), b.getI32Type(),
          /*readOnly=*/true};
}

/// LLVM makes one instruction of this. It moves halves of words, since AVX2
/// can permute only those by a vector.
static Integer permute(LoopBuilder &b, Integer words, Integer entry) {
  unsigned halves = 2 * getLaneCount(words);
  Integer half = entry.like(b.getLane(halves));
  Integer lane = (entry >> (half >> 1) * kLaneBits) & (halves / 2 - 1);
  Value sources = lane * 2 + (half & 1);
  Value from = LLVM::BitcastOp::create(b, sources.getType(), Value(words));
  SmallVector<Value> picked;
  for (unsigned place : llvm::seq(halves))
    picked.push_back(LLVM::ExtractElementOp::create(
        b, from, vector::ExtractOp::create(b, sources, place).getResult()));
  Value moved = vector::FromElementsOp::create(b, from.getType(), picked);
  return words.like(
      LLVM::BitcastOp::create(b, Value(words).getType(), moved).getResult());
}

/// The part is a whole number of blocks, and at least two.
Integer Words::partitionBlocks(Integer begin, Integer end,
                               Integer pivot) const {
  Memory permutations = getPermutations(b, getModule(), lanes);
  auto loadBlock = [&](Integer first) {
    Integers vectors;
    for (int64_t offset = 0; offset < kBlockWords; offset += lanes)
      vectors.push_back(load(first + offset, lanes));
    return vectors;
  };
  // The words before `low` and from `high` on are where they belong.
  auto distribute = [&](const Integers &vectors, Integer low, Integer high) {
    for (Integer vector : vectors) {
      Value set = LLVM::BitcastOp::create(b, b.getIntegerType(lanes),
                                          Value(vector <= pivot));
      Integer lesser = Integer(b, set).count();
      Integer entry(b, b.load(permutations, asIndex(b, lesser)));
      Integer moved = permute(b, vector, entry);
      Value count = b.apply<math::CtPopOp>(Value(lesser));
      store(low, moved);
      store(high - lanes, moved);
      low = low + count;
      high = high - lanes + count;
    }
    return Integers{low, high};
  };
  Integers waiting = loadBlock(begin);
  waiting.append(loadBlock(end - kBlockWords));
  Integers ends = repeatWhile(
      b, {begin, end, begin + kBlockWords, end - kBlockWords},
      [](const Integers &state) { return state[2] < state[3]; },
      [&](const Integers &state) {
        Integer front = state[2], back = state[3];
        Integer takesFront = front - state[0] <= kBlockWords;
        Integers next =
            distribute(loadBlock(front.where(takesFront, back - kBlockWords)),
                       state[0], state[1]);
        next.push_back((front + kBlockWords).where(takesFront, front));
        next.push_back(back.where(takesFront, back - kBlockWords));
        return next;
      });
  return distribute(waiting, ends[0], ends[1])[0];
}

/// Each word after the blocks is swapped with the first that exceeds the pivot,
/// which takes no branch.
Integer Words::partition(Integer begin, Integer end, Integer pivot) const {
  constexpr unsigned kLeastLanes = 4;
  Integer split = begin, rest = begin;
  if (isContiguous() && lanes >= kLeastLanes) {
    rest = begin + ((end - begin) & -kBlockWords);
    split = partitionBlocks(begin, rest, pivot);
  }
  return repeatFor(b, rest, end, {split},
                   [&](Integer place, const Integers &greater) {
                     Integer word = load(place);
                     store(place, load(greater[0]));
                     store(greater[0], word);
                     return Integers{greater[0] + (word <= pivot).count()};
                   })[0];
}
