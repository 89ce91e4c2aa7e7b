//===- GpuTrial.cpp - Runs harnesses through the runtime ------------------===//

#include "GpuTrial.h"

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

/// Each copy is aligned as an allocation of the driver's is.
static size_t getPitch(size_t bytes) {
  constexpr size_t kAlignment = 256;
  return llvm::alignTo(bytes, kAlignment);
}

char *GpuTrial::Operand::getCopy(int64_t copy) const {
  return static_cast<char *>(memory.get()) + copy * getPitch(bytes);
}

void GpuTrial::addOperand(Type type, const Shape &strides, size_t bytes,
                          int64_t copies) {
  auto getHints = [&](const Shape &shape) {
    return llvm::map_to_vector(
        shape, [&](const IndexExpr &size) { return ranges.getHint(size); });
  };
  Operand operand{
      getElementTypeOrSelf(type), bytes,  copies, getHints(getShape(type)),
      getHints(strides),          nullptr};
  succeeds(gpu.allocate(copies * getPitch(bytes), operand.memory));
  operands.push_back(std::move(operand));
}

GpuTrial::GpuTrial(func::FuncOp round, const Repetition &repetition,
                   GpuMemory &gpu)
    : Trial(round, repetition.rounds), gpu(gpu),
      numArguments(round.getNumArguments()) {
  if (auto declared = round->getAttrOfType<ArrayAttr>(attr::kSymbols))
    for (unsigned symbol : llvm::seq<unsigned>(declared.size()))
      symbols.push_back(ranges.getHint(IndexExpr::symbol(symbol)));
  for (auto [number, type] : llvm::enumerate(round.getArgumentTypes()))
    addOperand(type, getArgumentStrides(round, number),
               getArgumentBytes(round, number),
               repetition.countCopies(round, number));
  for (auto [number, type] : llvm::enumerate(round.getResultTypes())) {
    std::optional<unsigned> written = getWrittenArgument(round, number);
    holders.push_back(written.value_or(operands.size()));
    if (!written)
      addOperand(type, getResultStrides(round, number),
                 getResultBytes(round, number), /*copies=*/1);
  }
  if (!fault.empty())
    return;

  for (int64_t &symbol : symbols)
    inputs.push_back({&symbol, nullptr, nullptr, 0, GRAFT_INT64, GRAFT_HOST});
  for (const Operand &input : ArrayRef(operands).take_front(numArguments))
    for (int64_t copy : llvm::seq(input.copies))
      inputs.push_back(
          {input.getCopy(copy), input.sizes.data(), input.strides.data(),
           static_cast<int32_t>(input.sizes.size()),
           getDTypeCode(input.element).value_or(-1), gpu.getTensorDevice()});
  call.inputs = inputs.data();
  call.numInputs = inputs.size();
  call.user = this;
  call.allocateResult = [](void *user, size_t position, GraftTensor *layout) {
    auto &self = *static_cast<GpuTrial *>(user);
    layout->data = self.operands[self.numArguments + position].getCopy(0);
    return GRAFT_OK;
  };
}

bool GpuTrial::succeeds(GraftStatus status) {
  if (status != GRAFT_OK && status != GRAFT_ERROR_INDEX)
    fault = graftGetLastError();
  return status == GRAFT_OK;
}

void GpuTrial::fillInputs(int64_t bound) {
  // An instance may have computed something from the frozen inputs.
  loaded.clear();
  for (const Operand &input : ArrayRef(operands).take_front(numArguments)) {
    Buffer values(input.element, input.bytes);
    values.fill(bound);
    if (fault.empty())
      succeeds(gpu.upload(input.getCopy(0), values.data(), input.bytes));
    for (int64_t copy = 1; copy < input.copies && fault.empty(); ++copy)
      succeeds(gpu.copy(input.getCopy(copy), input.getCopy(0), input.bytes));
  }
}

bool GpuTrial::runAndWait(const Code &code, int64_t count) {
  auto &instance = loaded[&code].instance;
  if (!instance) {
    const auto &harness = static_cast<const GpuCode &>(code);
    GraftInstance *created = nullptr;
    if (!succeeds(graftInstanceCreate(harness.program.get(), 0, &call,
                                      harness.delegates.data(),
                                      harness.delegates.size(), &created)))
      return false;
    instance.reset(created);
  }
  bool isQueued = llvm::all_of(llvm::seq(count), [&](int64_t) {
    return succeeds(graftInstanceRun(instance.get(), &call));
  });
  return succeeds(graftInstanceCheck(instance.get())) && isQueued;
}

bool GpuTrial::runFromStart(const Code &code) {
  for (auto [result, holder] : llvm::zip_equal(results, holders)) {
    result.clear();
    if (!succeeds(gpu.upload(operands[holder].getCopy(0), result.data(),
                             result.size())))
      return false;
  }
  if (!runAndWait(code, 1))
    return false;
  return llvm::all_of(llvm::zip_equal(results, holders), [&](auto pair) {
    auto &[result, holder] = pair;
    return succeeds(gpu.download(result.data(), operands[holder].getCopy(0),
                                 result.size()));
  });
}

double GpuTrial::run(const Code &code, int64_t count) {
  // The first run launches kernel by kernel, and the second makes the graph.
  constexpr int64_t kRunsToRecord = 2;
  if (!loaded[&code].isRecorded && !runAndWait(code, kRunsToRecord))
    return INFINITY;
  loaded[&code].isRecorded = true;
  Stopwatch clock;
  return runAndWait(code, count) ? clock.getSeconds() : INFINITY;
}
