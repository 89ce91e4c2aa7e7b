//===- Optimizers.cpp - Rules for the fused steps of optimizers -----------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

namespace {
/// The step of one parameter. The operator takes lists with a tensor for each
/// parameter, and gives their new values in the same order.
class Step {
public:
  using Lists = SmallVector<SmallVector<Value>>;

  Step(AtenCall &call, const Lists &lists, size_t position)
      : call(call), lists(lists), position(position), parameter(read(0)),
        gradient(read(1)) {
    if (call.has("grad_scale"))
      gradient = gradient / getScalar("grad_scale").to(gradient.getElement());
    write(1, gradient);
    if (call.flag("maximize"))
      gradient = -gradient;
  }

  bool has(size_t list) const { return !lists[list].empty(); }
  Formula read(size_t list) const {
    return call.of(call.widen(lists[list][position]));
  }
  /// PyTorch works its coefficients out in f64.
  Formula getScalar(StringRef name) const {
    return call.of(call.reshape(call.operand(name, call.getF64Type()), {}));
  }
  Formula narrow(const Formula &scalar) const {
    return scalar.to(parameter.getElement());
  }
  bool decays() const {
    return !call.isLiteral("weight_decay") || call.flag("weight_decay");
  }
  void addDecay() {
    if (decays())
      gradient = gradient + parameter * narrow(getScalar("weight_decay"));
  }
  Formula readCount(size_t list) const {
    return call.of(call.reshape(read(list).to(call.getF64Type()), {}));
  }
  /// A step whose gradients have overflowed changes nothing.
  void write(size_t list, Formula value) {
    if (call.has("found_inf"))
      value = read(list).where(getScalar("found_inf") == 1, value);
    written.emplace_back(list, value);
  }

  AtenCall &call;
  const Lists &lists;
  size_t position;
  Formula parameter, gradient;
  SmallVector<std::pair<size_t, Value>> written;
};
} // namespace

/// `names` are those of the lists, of which all but the first two may be empty.
static AtenRule stepEach(StringRef names,
                         const std::function<void(Step &)> &update) {
  return [=](AtenCall &call) {
    Step::Lists lists;
    SmallVector<size_t> starts{0};
    for (StringRef name : llvm::split(names, ' ')) {
      auto given = dyn_cast_if_present<ArrayAttr>(call.lookup(name));
      bool isAbsent = lists.size() > 1 && given && given.empty();
      lists.push_back(isAbsent ? SmallVector<Value>() : call.tensors(name));
      starts.push_back(starts.back() + lists.back().size());
      if (!isAbsent && lists.back().size() != lists.front().size())
        call.decline("its lists differ in length");
    }
    Value first;
    for (size_t position = 0; position < starts[1] && !call.isDeclined();
         ++position) {
      Step step(call, lists, position);
      update(step);
      for (auto [list, value] : step.written) {
        if (size_t result = starts[list] + position)
          call.give(result, value);
        else
          first = call.finish(value);
      }
    }
    return first;
  };
}

static void stepAdam(Step &s, bool decouplesDecay) {
  constexpr size_t kMean = 2, kSquare = 3, kPeak = 4, kCount = 5;
  if (!s.has(kMean) || !s.has(kSquare) || !s.has(kCount) ||
      (s.call.flag("amsgrad") && !s.has(kPeak))) {
    s.call.decline("it lacks a list of state");
    return;
  }
  Formula rate = s.getScalar("lr"), first = s.getScalar("beta1"),
          second = s.getScalar("beta2");
  Formula one = rate.like(1);
  if (s.decays() && decouplesDecay)
    s.parameter =
        s.parameter * s.narrow(one - rate * s.getScalar("weight_decay"));
  else
    s.addDecay();
  Formula mean =
      s.read(kMean) + (s.gradient - s.read(kMean)) * s.narrow(one - first);
  Formula square = s.read(kSquare) * s.narrow(second) +
                   s.gradient * s.narrow(one - second) * s.gradient;
  s.write(kMean, mean);
  s.write(kSquare, square);
  if (s.call.flag("amsgrad"))
    square = square.apply(BinaryKind::Max, s.read(kPeak));
  if (s.has(kPeak))
    s.write(kPeak, s.call.flag("amsgrad") ? square : s.read(kPeak));
  Value count = s.readCount(kCount);
  Formula size = rate / (one - first.apply(BinaryKind::Pow, count));
  Formula spread =
      (one - second.apply(BinaryKind::Pow, count)).apply(UnaryKind::Sqrt);
  Formula divisor = square.apply(UnaryKind::Sqrt) / s.narrow(spread) +
                    s.narrow(s.getScalar("eps"));
  s.write(0, s.parameter - mean * s.narrow(size) / divisor);
}

static void stepSgd(Step &s) {
  constexpr size_t kVelocity = 2;
  s.addDecay();
  if (s.has(kVelocity)) {
    Formula momentum = s.narrow(s.getScalar("momentum"));
    Formula velocity =
        s.call.flag("is_first_step")
            ? s.gradient
            : s.read(kVelocity) * momentum +
                  s.gradient * s.narrow(-s.getScalar("dampening") + 1);
    s.write(kVelocity, velocity);
    s.gradient =
        s.call.flag("nesterov") ? s.gradient + velocity * momentum : velocity;
  }
  s.write(0, s.parameter - s.gradient * s.narrow(s.getScalar("lr")));
}

static void stepAdagrad(Step &s) {
  constexpr size_t kSum = 2, kCount = 3;
  if (!s.has(kSum) || !s.has(kCount)) {
    s.call.decline("it lacks a list of state");
    return;
  }
  s.addDecay();
  Formula sum = s.read(kSum) + s.gradient * s.gradient,
          rate = s.getScalar("lr");
  s.write(kSum, sum);
  rate = rate / ((s.readCount(kCount) - 1) * s.getScalar("lr_decay") + 1);
  s.write(0, s.parameter - s.gradient * s.narrow(rate) /
                               (sum.apply(UnaryKind::Sqrt) +
                                s.narrow(s.getScalar("eps"))));
}

void graft::addOptimizerRules(AtenRules &rules) {
  rules.add("_fused_adagrad.tensor_lr",
            stepEach("self grads state_sums state_steps", stepAdagrad));
  constexpr StringRef kAdamLists =
      "self grads exp_avgs exp_avg_sqs max_exp_avg_sqs state_steps";
  rules.add("_fused_adam _fused_adam.tensor_lr",
            stepEach(kAdamLists,
                     [](Step &s) { stepAdam(s, /*decouplesDecay=*/false); }));
  rules.add("_fused_adamw _fused_adamw.tensor_lr",
            stepEach(kAdamLists,
                     [](Step &s) { stepAdam(s, /*decouplesDecay=*/true); }));
  rules.add("_fused_sgd _fused_sgd.tensor_lr",
            stepEach("self grads momentum_buffer_list", stepSgd));
}
