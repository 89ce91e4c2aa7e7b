//===- Trial.h - Runs the variants of one kernel ----------------*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_TRIAL_H
#define GRAFT_LIB_TUNING_TRIAL_H

#include "TestData.h"
#include "graft/Dialect/Graft/IR/Signature.h"

#include <chrono>
#include <set>

namespace graft::tuning {

class Stopwatch {
public:
  /// Never zero, though a coarse clock may not have moved.
  double getSeconds() const {
    constexpr double kNanosecond = 1e-9;
    return std::max(std::chrono::duration<double>(Clock::now() - start).count(),
                    kNanosecond);
  }

private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
};

struct Deadline {
  double getSecondsLeft() const { return seconds - clock.getSeconds(); }
  bool isOver() const { return getSecondsLeft() <= 0; }

  double seconds;
  Stopwatch clock;
};

/// What a bench has compiled. Only its own trials know what is in it.
struct Code {
  virtual ~Code() = default;
};

/// A kernel with one schedule, ready to run.
struct Variant {
  mlir::Attribute schedule;
  /// Null if it could not be compiled.
  std::shared_ptr<const Code> code;
};

/// The ratio of a challenger's time to the holder's that counts as a gain.
inline constexpr double kClearlyFaster = 0.97;

struct Duel {
  /// The challenger's time over the holder's.
  double ratio;
  bool isClearWin;
  /// The least of the holder's times.
  double holderSeconds;
};

/// Operands of typical sizes, on which the runtime runs variants.
class Trial {
public:
  virtual ~Trial() = default;

  /// Whether a function's operands are too large to be made up.
  static bool isTooLarge(mlir::func::FuncOp function);

  /// Runs `reference`, whose results the other variants must give. If that
  /// fails with no fault, it accepts none of the indices that were tried.
  bool calibrate(const Variant &reference);
  bool givesSameResults(const Variant &variant);
  /// The seconds of one launch, as the mean of enough to be measured. Infinite
  /// after a fault.
  double time(const Variant &variant);
  /// Gives nothing if the time runs out, or after a fault.
  std::optional<Duel> duel(const Variant &challenger, const Variant &holder,
                           const Deadline &deadline);

  /// Why the last variant that failed could not be run.
  const std::string &getFault() const { return fault; }

protected:
  /// One run of a variant launches it `launches` times.
  Trial(mlir::func::FuncOp function, int64_t launches);

  /// Makes up the inputs, with indices below `bound`.
  virtual void fillInputs(int64_t bound) = 0;
  /// Fills `results`, always from the same inputs. Fails if an index is out of
  /// range, or with a fault.
  virtual bool runFromStart(const Code &code) = 0;
  /// The seconds of so many runs together.
  virtual double run(const Code &code, int64_t count) = 0;

  SymbolRanges ranges;
  std::vector<Buffer> results;
  std::string fault;

private:
  bool canRun(const Variant &variant);

  std::set<int64_t, std::greater<>> bounds{1};
  std::vector<Buffer> expected;
  int64_t launches, repeats = 1;
};

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_TRIAL_H
