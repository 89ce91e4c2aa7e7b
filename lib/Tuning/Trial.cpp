//===- Trial.cpp - Runs the variants of one kernel ------------------------===//

#include "Trial.h"

#include <set>

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

static size_t getBytes(func::FuncOp kernel, Type type, const Shape &strides) {
  SymbolRanges ranges(kernel);
  int64_t last = 0;
  for (auto [size, stride] : llvm::zip_equal(getShape(type), strides)) {
    if (ranges.getHint(size) <= 0)
      return 0;
    last += ranges.getHint((size - 1) * stride);
  }
  return (last + 1) * getElementBytes(getElementTypeOrSelf(type));
}

size_t tuning::getArgumentBytes(func::FuncOp kernel, unsigned argument) {
  return getBytes(kernel, kernel.getArgumentTypes()[argument],
                  getArgumentStrides(kernel, argument));
}

static size_t getResultBytes(func::FuncOp kernel, unsigned result) {
  return getBytes(kernel, kernel.getResultTypes()[result],
                  getResultStrides(kernel, result));
}

Trial::Trial(const Subject &subject, Session &session)
    : session(session), ranges(subject.kernel) {
  func::FuncOp kernel = subject.kernel;
  for (auto [number, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    Input input{getElementTypeOrSelf(type), getArgumentBytes(kernel, number),
                Buffer()};
    if (subject.weights[number] && WeightStream::supplies(input.element))
      session.weights.reserve(input.element, input.bytes);
    else
      input.buffer = Buffer(input.element, input.bytes);
    inputs.push_back(std::move(input));
  }
  // No result replaces an input, so every launch reads the same values.
  for (auto [number, type] : llvm::enumerate(kernel.getResultTypes()))
    results.emplace_back(getElementTypeOrSelf(type),
                         getResultBytes(kernel, number));
}

llvm::Expected<Trial> Trial::begin(const Subject &subject,
                                   const Variant &reference, Session &session) {
  constexpr size_t kMaxBytes = size_t{1} << 30;
  func::FuncOp kernel = subject.kernel;
  size_t bytes = 0;
  for (unsigned argument : llvm::seq(kernel.getNumArguments()))
    bytes = llvm::SaturatingAdd(bytes, getArgumentBytes(kernel, argument));
  for (unsigned result : llvm::seq(kernel.getNumResults()))
    bytes = llvm::SaturatingAdd(bytes, getResultBytes(kernel, result));
  if (bytes > kMaxBytes)
    return llvm::createStringError("its operands take more than 1 GiB");

  Trial trial(subject, session);
  if (!trial.findValidInputs(kernel, reference))
    return llvm::createStringError("no indices were found that it accepts");
  for (const Buffer &result : trial.results)
    trial.expected.push_back(result.copy());
  // Waking the threads must not count for much.
  constexpr double kSampleSeconds = 1e-3, kMaxRepeats = 1000;
  trial.repeats =
      std::clamp(kSampleSeconds / trial.run(reference, 1), 1.0, kMaxRepeats);
  return trial;
}

/// Indices should reach all of what they index, which is most likely one of the
/// arguments' dimensions. The kernel itself says which is the largest that
/// fits.
bool Trial::findValidInputs(func::FuncOp kernel, const Variant &reference) {
  std::set<int64_t, std::greater<>> bounds{1};
  for (Type type : kernel.getArgumentTypes())
    for (const IndexExpr &size : getShape(type))
      bounds.insert(std::max<int64_t>(ranges.getHint(size), 1));
  return llvm::any_of(bounds, [&](int64_t bound) {
    for (Input &input : inputs)
      if (input.buffer.data())
        input.buffer.fill(bound);
    return runFromStart(reference);
  });
}

bool Trial::runFromStart(const Variant &variant) {
  session.weights.rewind();
  for (Buffer &result : results)
    result.clear();
  run(variant, 1);
  return std::exchange(status, 0) == 0;
}

bool Trial::givesSameResults(const Variant &variant) {
  return runFromStart(variant) &&
         llvm::equal(results, expected, std::mem_fn(&Buffer::isCloseTo));
}

double Trial::run(const Variant &variant, int64_t launches) {
  plan::KernelAttr launch = variant.launch;
  int64_t tasks = ranges.getHint(launch.getTasks().getValue());
  int64_t work = ranges.getHint(launch.getWork().getValue());
  runtime::CpuQueue queue;
  for (int64_t count = 0; tasks > 0 && count < launches; ++count) {
    std::vector<int64_t> parameters;
    auto pass = [&](void *address) {
      parameters.push_back(reinterpret_cast<intptr_t>(address));
    };
    for (const Input &input : inputs)
      pass(input.buffer.data()
               ? input.buffer.data()
               : session.weights.take(input.element, input.bytes));
    for (const Buffer &result : results)
      pass(result.data());
    if (launch.getChecks())
      pass(&status);
    for (int32_t symbol : launch.getSymbols().asArrayRef())
      parameters.push_back(ranges.getHint(IndexExpr::symbol(symbol)));
    queue.add(variant.entry, parameters, tasks, work, /*fault=*/nullptr);
  }
  Stopwatch clock;
  queue.run(session.threads);
  // A coarse clock may not have moved.
  constexpr double kNanosecond = 1e-9;
  return std::max(clock.getSeconds(), kNanosecond) / launches;
}
