//===- Trial.cpp - Runs the variants of one kernel ------------------------===//

#include "Trial.h"
#include "Subjects.h"

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

bool Trial::isTooLarge(func::FuncOp function) {
  constexpr size_t kMaxBytes = size_t{1} << 30;
  return getOperandBytes(function) > kMaxBytes;
}

Trial::Trial(func::FuncOp function, int64_t launches)
    : ranges(function), launches(launches) {
  for (auto [number, type] : llvm::enumerate(function.getResultTypes()))
    results.emplace_back(getElementTypeOrSelf(type),
                         getResultBytes(function, number));
  for (Type type : function.getArgumentTypes())
    for (const IndexExpr &size : getShape(type))
      bounds.insert(std::max<int64_t>(ranges.getHint(size), 1));
}

bool Trial::canRun(const Variant &variant) {
  if (!variant.code)
    fault = "it cannot be compiled on its own";
  return variant.code != nullptr;
}

bool Trial::calibrate(const Variant &reference) {
  // Indices should reach all of what they index, which is most likely one of
  // the arguments' dimensions. The kernel says which is the largest that fits.
  auto isAccepted = [&](int64_t bound) {
    fillInputs(bound);
    return fault.empty() && runFromStart(*reference.code);
  };
  if (!canRun(reference) || llvm::none_of(bounds, isAccepted))
    return false;
  for (const Buffer &result : results)
    expected.push_back(result.copy());
  // Waking the threads, or waiting for a GPU, must not count for much.
  constexpr double kSampleSeconds = 1e-3, kMaxRepeats = 1000;
  repeats =
      std::clamp(kSampleSeconds / run(*reference.code, 1), 1.0, kMaxRepeats);
  return fault.empty();
}

bool Trial::givesSameResults(const Variant &variant) {
  return canRun(variant) && runFromStart(*variant.code) &&
         llvm::equal(results, expected, std::mem_fn(&Buffer::isCloseTo));
}

double Trial::time(const Variant &variant) {
  return canRun(variant) ? run(*variant.code, repeats) / (repeats * launches)
                         : INFINITY;
}

/// The samples come in pairs, which a drift of the machine's speed reaches
/// alike.
std::optional<Duel> Trial::duel(const Variant &challenger,
                                const Variant &holder,
                                const Deadline &deadline) {
  constexpr int kRounds = 13;
  SmallVector<double> ratios;
  double least = INFINITY;
  for (int round = 0; round < kRounds; ++round) {
    if (deadline.isOver())
      return std::nullopt;
    double held = time(holder), own = time(challenger);
    if (std::isinf(held) || std::isinf(own))
      return std::nullopt;
    ratios.push_back(own / held);
    least = std::min(least, held);
  }
  llvm::sort(ratios);
  double median = ratios[kRounds / 2];
  return Duel{median, median <= kClearlyFaster && ratios[kRounds * 3 / 4] < 1,
              least};
}
