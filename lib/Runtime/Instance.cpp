//===- Instance.cpp - Runs a program's steps on a device ------------------===//

#include "Instance.h"
#include "DelegateError.h"
#include "Error.h"
#include "Interrupt.h"
#include "Nvtx.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <optional>

using namespace graft::artifact;
using namespace graft::runtime;

static std::string getPrefix(const StepT &step) {
  return step.label.empty() ? "" : step.label + ": ";
}

/// Others may have the memory once the device has noted where a call ends, so
/// a lease must outlive the `DeviceScope`.
static auto lease(Scratch &scratch) {
  auto release = [](Scratch *held) { held->release(); };
  return std::unique_ptr<Scratch, decltype(release)>(&scratch, release);
}

Instance::Instance(std::shared_ptr<const Plan> source, int32_t ordinal,
                   const GraftCall &call,
                   const std::vector<GraftDelegate> &delegates,
                   const Instance *sibling)
    : program(std::move(source)),
      device(program->target == Target::Cpu
                 ? createCpuDevice(*program)
                 : createCudaDevice(*program, ordinal, call)),
      frame(*program), arena(device, Scratch::Use::Arena),
      workspace(device, Scratch::Use::Workspace),
      counters(device, Scratch::Use::Counters),
      replayer(*program, *device, frame, *this),
      namesSteps(program->target != Target::Cpu && wantsNvtx()) {
  for (const GraftDelegate &delegate : delegates)
    if (delegate.abiVersion != GRAFT_DELEGATE_ABI_VERSION)
      fail(GRAFT_ERROR_DELEGATE, "a delegate was built for ABI version ",
           delegate.abiVersion, ", not ", GRAFT_DELEGATE_ABI_VERSION);
  std::array leases{lease(workspace), lease(counters)};
  DeviceScope scope(*device, call);
  size_t words = program->steps.size();
  faults = device->allocateVisible(words * sizeof(int32_t));
  std::fill_n(getFaults(), words, 0);
  frame.bindInputs(call, *device, /*frozen=*/true);
  if (sibling &&
      (sibling->program->code != program->code ||
       sibling->device->getTensorDevice() != device->getTensorDevice()))
    fail(GRAFT_ERROR_ARGUMENT, "a sibling must be of the same file and device");
  planWorkspace(program->initializer);
  reserveWorkspace();
  planWorkspace(program->steps);
  constants.compute(
      *program, device, frame, sibling ? &sibling->constants : nullptr,
      PackedWeights::find(*program, call),
      [&](size_t step) { launch(program->initializer, step, step + 1, call); });
  for (size_t step = 0; step < program->steps.size(); ++step) {
    prepareRegion(step, delegates);
    if (const LaunchT *launch = program->steps[step]->action.AsLaunch();
        launch && launch->checks)
      checkingSteps.push_back(step);
  }
  // A graph would hide its launches from the ranges.
  if (program->target != Target::Cpu && !namesSteps)
    replayer.findSegments([&](const StepT &step) {
      return regions.at(&step).delegate.isRecordable != 0;
    });
}

void Instance::prepareRegion(size_t number,
                             const std::vector<GraftDelegate> &delegates) {
  const StepT &step = *program->steps[number];
  const CallT *call = step.action.AsCall();
  if (!call)
    return;
  auto found = std::find_if(delegates.begin(), delegates.end(),
                            [&](const GraftDelegate &delegate) {
                              return delegate.name == call->delegate;
                            });
  if (found == delegates.end() && call->delegate == kPyTorchDelegate)
    refusePyTorchRegion(step);
  if (found == delegates.end() ||
      !found->available(found->user, device->getTensorDevice()))
    fail(GRAFT_ERROR_DELEGATE, "this program needs the delegate '",
         call->delegate, "', which is not available",
         found == delegates.end() ? "" : getCause(*found));
  GraftDelegate delegate = *found;
  void *handle = nullptr;
  std::vector<GraftTensor> owned(call->constants.size());
  std::transform(call->constants.begin(), call->constants.end(), owned.begin(),
                 [&](uint32_t buffer) {
                   return frame.describe(buffer, device->getTensorDevice());
                 });
  GraftRegionInfo info{call->payload.c_str(),
                       call->payload.size(),
                       owned.data(),
                       owned.size(),
                       this,
                       number,
                       device->getTensorDevice()};
  if (delegate.init(delegate.user, &info, &handle) != GRAFT_OK)
    fail(GRAFT_ERROR_DELEGATE, getPrefix(step), "the delegate '",
         call->delegate, "' could not prepare its region", getCause(delegate));
  regions[&step] = {delegate, {handle, [delegate](void *region) {
                                 delegate.destroy(delegate.user, region);
                               }}};
}

GraftTensor Instance::getConstant(size_t step) const {
  if (step >= program->initializer.size())
    fail(GRAFT_ERROR_ARGUMENT, "the initializer has no step ", step);
  return frame.describe(
      program->initializer[step]->action.AsLaunch()->buffers.back(),
      device->getTensorDevice());
}

void Instance::planArena() {
  slotOffsets.assign(frame.buffers.size(), 0);
  for (size_t number = 0; number < frame.buffers.size(); ++number)
    if (const BufferT &buffer = *program->buffers[number];
        buffer.storage == Storage::Scratch)
      slotOffsets[buffer.position] =
          std::max(slotOffsets[buffer.position], frame.buffers[number].bytes);
  arenaBytes = 0;
  for (size_t &offset : slotOffsets) {
    size_t bytes = alignBuffer(offset);
    offset = arenaBytes;
    if (__builtin_add_overflow(arenaBytes, bytes, &arenaBytes))
      fail(GRAFT_ERROR_MEMORY, "the arena's size does not fit in 64 bits");
  }
}

void Instance::planWorkspace(const Steps &steps) {
  Meetings taken;
  for (const auto &step : steps) {
    if (!isJoined(*step))
      taken = {};
    if (const LaunchT *launch = step->action.AsLaunch())
      taken.add(*launch);
    countersBytes = std::max(countersBytes, taken.counters);
    workspaceBytes = std::max(workspaceBytes, taken.workspace);
  }
}

void Instance::reserveWorkspace() {
  // A graph that is replayed does not ask for its workspace.
  if (workspaceBytes)
    workspaceStart = workspace.reserve(workspaceBytes);
  if (countersBytes)
    countersStart = counters.reserve(countersBytes);
}

void Instance::reserveScratch() {
  if (arenaGeneration != frame.getGeneration()) {
    arenaStart = nullptr;
    arenaGeneration = 0;
    planArena();
    arenaGeneration = frame.getGeneration();
  }
  reserveWorkspace();
  auto *start = static_cast<char *>(arena.reserve(arenaBytes));
  if (start == arenaStart)
    return;
  for (size_t number = 0; number < frame.buffers.size(); ++number) {
    if (const BufferT &buffer = *program->buffers[number];
        buffer.storage == Storage::Scratch) {
      frame.buffers[number].data = start + slotOffsets[buffer.position];
      frame.buffers[number].placed = true;
    }
  }
  arenaStart = start;
}

/// Results and deferred buffers get their memory when a step first needs it,
/// since their sizes may not be known before.
const BufferView &Instance::place(uint32_t buffer, const GraftCall &call) {
  BufferView &view = frame.buffers[buffer];
  const BufferT &declared = *program->buffers[buffer];
  // The size of a deferred buffer may change with each round of a loop.
  if (view.placed && declared.storage != Storage::Deferred)
    return view;
  if (declared.storage == Storage::Output) {
    view.data = nullptr;
    GraftTensor layout = frame.describe(buffer, device->getTensorDevice());
    if (!call.allocateResult ||
        call.allocateResult(call.user, declared.position, &layout) !=
            GRAFT_OK ||
        (view.bytes && !layout.data))
      fail(GRAFT_ERROR_MEMORY, "the caller gave no memory for result ",
           declared.position);
    if (reinterpret_cast<uintptr_t>(layout.data) % device->getAlignment())
      fail(GRAFT_ERROR_MEMORY, "the memory for result ", declared.position,
           " is not aligned to ", device->getAlignment(), " bytes");
    view.data = layout.data;
  } else {
    view.data = deferred[buffer].reserve(*device, view.bytes);
  }
  view.placed = true;
  return view;
}

int64_t Instance::addToLaunch(const LaunchT &step, int32_t *fault,
                              Meetings &taken, const GraftCall &call) {
  KernelCall &kernel = kernelCall;
  auto pass = [&](void *data, size_t bytes, bool writable) {
    kernel.parameters.push_back(reinterpret_cast<intptr_t>(data));
    kernel.ranges.push_back({data, bytes, writable});
  };
  bool writes = false;
  for (size_t number = 0; number < step.buffers.size(); ++number) {
    const BufferView &view = place(step.buffers[number], call);
    bool isOutput = number + step.outputs >= step.buffers.size();
    pass(view.data, view.bytes, isOutput);
    writes |= isOutput && view.bytes;
  }
  if (step.checks)
    pass(fault, sizeof(*fault), true);
  for (uint32_t symbol : step.symbols)
    kernel.parameters.push_back(frame.getSymbol(symbol));
  if (step.counters) {
    pass(static_cast<char *>(countersStart) + taken.counters,
         step.counters * sizeof(uint32_t), true);
    pass(static_cast<char *>(workspaceStart) + taken.workspace, step.workspace,
         true);
    taken.add(step);
  }
  kernel.fault = fault;
  kernel.kernel = step.kernel;
  kernel.blockThreads = step.threads;
  kernel.sharedBytes = std::max(kernel.sharedBytes, step.shared);
  kernel.work = frame.getSize(step.work);
  // With nothing to write, only a scatter could still have a fault to find.
  bool runs = writes || (step.checks && kernel.work);
  return runs ? std::clamp<int64_t>(frame.getSize(step.tasks), 0,
                                    INT64_MAX >> 16)
              : 0;
}

void Instance::launch(const Steps &steps, size_t begin, size_t end,
                      const GraftCall &call) {
  kernelCall.isJoined = false;
  if (program->target != Target::Cpu)
    return launchKernel(steps, begin, end, call);
  // On the CPU each step keeps its own kernel. One that is empty is left out.
  for (; begin < end; ++begin) {
    launchKernel(steps, begin, begin + 1, call);
    kernelCall.isJoined |= kernelCall.tasks != 0;
  }
}

void Instance::launchKernel(const Steps &steps, size_t begin, size_t end,
                            const GraftCall &call) {
  kernelCall.parameters.clear();
  kernelCall.ranges.clear();
  kernelCall.tasks = kernelCall.sharedBytes = 0;
  const LaunchT &first = *steps[begin]->action.AsLaunch();
  // The initializer writes what other kernels take to be constant.
  kernelCall.overlaps = first.overlaps && &steps == &program->steps;
  Meetings taken;
  for (size_t number = begin; number < end; ++number) {
    const LaunchT &step = *steps[number]->action.AsLaunch();
    int64_t tasks = addToLaunch(
        step, step.checks ? getFaults() + number : nullptr, taken, call);
    kernelCall.tasks += tasks;
    if (end - begin > 1)
      kernelCall.parameters.push_back(tasks);
  }
  if (first.chained) {
    kernelCall.tasks = std::min<int64_t>(kernelCall.tasks, 1);
    kernelCall.blockThreads = first.chained;
  }
  if (kernelCall.tasks)
    device->launch(kernelCall);
}

struct Instance::RegionRun {
  static const GraftTensor *getResult(const GraftRegionCall *region,
                                      size_t position, const int64_t *sizes,
                                      int32_t rank) {
    auto &run = *static_cast<RegionRun *>(region->context);
    try {
      if (position >= run.step.outputs.size())
        fail(GRAFT_ERROR_DELEGATE, "the region has no result ", position);
      uint32_t buffer = run.step.outputs[position];
      Instance &instance = run.instance;
      instance.frame.bindResult(buffer, sizes, rank);
      instance.place(buffer, *region->outer);
      return &run.results.emplace_back(
          instance.frame.describe(buffer, instance.device->getTensorDevice()));
    } catch (...) {
      // An exception must not pass through the delegate's frames.
      run.failure = std::current_exception();
      return nullptr;
    }
  }

  static void *getWorkspace(const GraftRegionCall *region, size_t bytes) {
    auto &run = *static_cast<RegionRun *>(region->context);
    try {
      Instance &instance = run.instance;
      instance.workspaceStart = instance.workspace.reserve(bytes);
      instance.workspaceBytes = std::max(instance.workspaceBytes, bytes);
      return instance.workspaceStart;
    } catch (...) {
      run.failure = std::current_exception();
      return nullptr;
    }
  }

  Instance &instance;
  const CallT &step;
  std::deque<GraftTensor> results;
  std::exception_ptr failure;
};

void Instance::callDelegate(const StepT &step, const GraftCall &call) {
  RegionRun run{*this, *step.action.AsCall(), {}, nullptr};
  std::vector<GraftTensor> inputs;
  for (uint32_t buffer : run.step.inputs) {
    place(buffer, call);
    inputs.push_back(frame.describe(buffer, device->getTensorDevice()));
  }
  std::vector<int64_t> sizes(run.step.sizes.size());
  std::transform(run.step.sizes.begin(), run.step.sizes.end(), sizes.begin(),
                 [&](uint32_t node) { return frame.getSize(node); });
  GraftRegionCall region{inputs.data(), inputs.size(),          sizes.data(),
                         sizes.size(),  RegionRun::getResult,   &call,
                         &run,          RegionRun::getWorkspace};
  const auto &[delegate, handle] = regions.at(&step);
  GraftStatus status = delegate.execute(delegate.user, handle.get(), &region);
  if (run.failure)
    std::rethrow_exception(run.failure);
  if (status != GRAFT_OK || run.results.size() != run.step.outputs.size())
    fail(GRAFT_ERROR_DELEGATE, getPrefix(step), "the delegate '",
         run.step.delegate, "' failed to run its region",
         status == GRAFT_OK ? ": it did not ask once for each result"
                            : getCause(delegate));
}

void Instance::raiseFault(size_t step) {
  if (!static_cast<volatile int32_t *>(getFaults())[step])
    return;
  device->wait();
  std::fill_n(getFaults(), program->steps.size(), 0);
  fail(GRAFT_ERROR_INDEX, getPrefix(*program->steps[step]),
       "index out of range");
}

void Instance::raiseFaults() {
  for (size_t step : checkingSteps)
    raiseFault(step);
}

bool Instance::readCondition(uint32_t buffer, const GraftCall &call) {
  uint8_t holds = 0;
  device->read(&holds, place(buffer, call).data, sizeof(holds));
  // After a bad index the condition means nothing, and a loop might never end.
  raiseFaults();
  if (isInterrupted())
    failAsInterrupted();
  return holds;
}

void Instance::readSize(const StepT &step, const GraftCall &call) {
  const ReadSizeT &read = *step.action.AsReadSize();
  int64_t value = 0;
  device->read(&value, place(read.buffer, call).data, sizeof(value));
  raiseFaults();
  const SymbolT &range = *program->symbols[read.symbol];
  if (value < range.min || value > range.max)
    fail(GRAFT_ERROR_CHECK, getPrefix(step), "this number is ", value,
         ", but must be at ", value < range.min ? "least " : "most ",
         std::clamp(value, range.min, range.max));
  frame.bindLate(read.symbol, value);
}

void Instance::flush() {
  device->flush();
  if (device->getTensorDevice() == GRAFT_HOST)
    raiseFaults();
}

size_t Instance::runStep(size_t number, const GraftCall &call) {
  const StepT &step = *program->steps[number];
  size_t end = number + 1;
  while (end < program->steps.size() && isJoined(*program->steps[end]))
    ++end;
  std::optional<NvtxRange> range;
  if (namesSteps)
    range.emplace(*program, number, end);
  if (step.action.AsLaunch()) {
    launch(program->steps, number, end, call);
  } else if (step.action.AsCall()) {
    flush();
    callDelegate(step, call);
  } else if (step.action.AsReadSize()) {
    readSize(step, call);
  } else if (const GuardT *guard = step.action.AsGuard()) {
    if (frame.getSize(guard->margin) < 0)
      fail(GRAFT_ERROR_CHECK, getPrefix(step), guard->text);
  } else if (!readCondition(step.action.AsCheck()->condition, call)) {
    fail(GRAFT_ERROR_CHECK, getPrefix(step), step.action.AsCheck()->message);
  }
  // The simulator runs each launch at once.
  if (program->target == Target::CudaSimulator)
    for (; number < end; ++number)
      raiseFault(number);
  return end;
}

/// The steps of one launch share its time equally.
size_t Instance::timeStep(size_t number, const GraftCall &call) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
  size_t end = runStep(number, call);
  device->wait();
  double share = std::chrono::duration<double>(Clock::now() - start).count() /
                 static_cast<double>(end - number);
  for (; number < end; ++number)
    call.stepSeconds[number] += share;
  flush();
  return end;
}

size_t Instance::runControl(size_t number, const GraftCall &call) {
  const ControlT &control = *program->steps[number]->action.AsControl();
  size_t first = number + 1, second = first + control.first;
  size_t end = second + control.second;
  if (control.loops)
    while (runSteps(first, second, call),
           readCondition(control.condition, call))
      runSteps(second, end, call);
  else if (readCondition(control.condition, call))
    runSteps(first, second, call);
  else
    runSteps(second, end, call);
  return end;
}

size_t Instance::runRepeat(size_t number, const GraftCall &call) {
  // The CPU holds launches back, and this bounds how many.
  constexpr int64_t kRoundsAtOnce = 256;
  const RepeatT &repeat = *program->steps[number]->action.AsRepeat();
  size_t begin = number + 1, end = begin + repeat.steps;
  for (int64_t round = 0, count = frame.getSize(repeat.count); round < count;) {
    frame.bindLate(repeat.symbol, round);
    runSteps(begin, end, call);
    if (++round % kRoundsAtOnce)
      continue;
    flush();
    if (isInterrupted())
      failAsInterrupted();
  }
  return end;
}

void Instance::runDirectly(size_t begin, size_t end, const GraftCall &call) {
  while (begin < end)
    begin = runStep(begin, call);
}

void Instance::runSteps(size_t begin, size_t end, const GraftCall &call) {
  while (begin < end) {
    if (program->steps[begin]->action.AsControl()) {
      begin = runControl(begin, call);
    } else if (program->steps[begin]->action.AsRepeat()) {
      begin = runRepeat(begin, call);
    } else if (call.stepSeconds) {
      begin = timeStep(begin, call);
    } else if (size_t next = replayer.run(begin, call); next != begin) {
      begin = next;
      flush();
    } else {
      if (loans && loans->areWorthReturning(begin)) {
        flush();
        loans->giveBack();
      }
      begin = runStep(begin, call);
    }
  }
}

void Instance::run(const GraftCall &call) {
  std::scoped_lock lock(turn);
  raiseFaults();
  frame.bindInputs(call, *device, /*frozen=*/false);
  std::array leases{lease(arena), lease(workspace), lease(counters)};
  DeviceScope scope(*device, call);
  reserveScratch();
  for (size_t number = 0; number < frame.buffers.size(); ++number)
    if (program->buffers[number]->storage == Storage::Output)
      frame.buffers[number].placed = false;
  replayer.noteAddresses();
  if (loans)
    loans->start();
  runSteps(0, program->steps.size(), call);
  flush();
  if (call.reportedSizes)
    std::transform(program->reported.begin(), program->reported.end(),
                   call.reportedSizes,
                   [&](uint32_t node) { return frame.getSize(node); });
}

void Instance::returnInputs(Loans::Release release) {
  std::scoped_lock lock(turn);
  loans.emplace(*program, frame, release);
}

void Instance::check() {
  std::scoped_lock lock(turn);
  device->wait();
  raiseFaults();
}
