//===- Instance.h - Runs a program's steps on a device ----------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_INSTANCE_H
#define GRAFT_LIB_RUNTIME_INSTANCE_H

#include "Constants.h"
#include "Loans.h"
#include "Replayer.h"
#include "Scratch.h"
#include "Turn.h"
#include "graft-c/Delegate.h"

#include <unordered_map>

namespace graft::runtime {

class Instance : Replayer::Host {
public:
  Instance(std::shared_ptr<const Plan> program, int32_t ordinal,
           const GraftCall &call, const std::vector<GraftDelegate> &delegates,
           const Instance *sibling);
  Instance(const Instance &) = delete;
  Instance &operator=(const Instance &) = delete;
  /// Its work may use memory that others release.
  ~Instance() override { device->waitForCalls(); }

  void run(const GraftCall &call);
  /// From now on, calls tell `release` of the inputs that they are done with.
  void returnInputs(Loans::Release release);
  void check();
  GraftTensor getConstant(size_t step) const;

private:
  struct Region {
    GraftDelegate delegate;
    Allocation handle;
  };
  struct RegionRun;
  /// The bytes of counters and of workspace that a launch's steps take.
  struct Meetings {
    void add(const artifact::LaunchT &step) {
      counters += step.counters * sizeof(uint32_t);
      workspace += alignBuffer(step.workspace);
    }

    size_t counters = 0, workspace = 0;
  };
  using Steps = std::vector<std::unique_ptr<artifact::StepT>>;

  void prepareRegion(size_t number,
                     const std::vector<GraftDelegate> &delegates);
  void planArena();
  void planWorkspace(const Steps &steps);
  void reserveWorkspace();
  void reserveScratch();
  const BufferView &place(uint32_t buffer, const GraftCall &call) override;
  std::array<void *, 2> getWorkspaces() const override {
    return {workspaceStart, countersStart};
  }
  /// Adds a step to the launch that is being prepared, and gives its tasks.
  int64_t addToLaunch(const artifact::LaunchT &step, int32_t *fault,
                      Meetings &taken, const GraftCall &call);
  void launch(const Steps &steps, size_t begin, size_t end,
              const GraftCall &call);
  void launchKernel(const Steps &steps, size_t begin, size_t end,
                    const GraftCall &call);
  void callDelegate(const artifact::StepT &step, const GraftCall &call);
  bool readCondition(uint32_t buffer, const GraftCall &call);
  void readSize(const artifact::StepT &step, const GraftCall &call);
  /// Each of these gives the step to go on with.
  size_t runStep(size_t number, const GraftCall &call);
  size_t timeStep(size_t number, const GraftCall &call);
  size_t runControl(size_t number, const GraftCall &call);
  size_t runRepeat(size_t number, const GraftCall &call);
  void runDirectly(size_t begin, size_t end, const GraftCall &call) override;
  void runSteps(size_t begin, size_t end, const GraftCall &call);
  int32_t *getFaults() const { return static_cast<int32_t *>(faults.get()); }
  void raiseFault(size_t step);
  void raiseFaults();
  /// On the host, finishes the launches so far and raises their faults.
  void flush();

  std::shared_ptr<const Plan> program;
  std::shared_ptr<Device> device;
  Frame frame;
  Constants constants;
  Scratch arena, workspace, counters;
  void *arenaStart = nullptr, *workspaceStart = nullptr,
       *countersStart = nullptr;
  /// Where each slot of the arena starts.
  std::vector<size_t> slotOffsets;
  /// For the workspace, the most that a launch or a delegate has asked for.
  size_t arenaBytes = 0, workspaceBytes = 0, countersBytes = 0;
  std::unordered_map<uint32_t, Pool> deferred;
  /// The sizes for which the arena was last laid out.
  uint64_t arenaGeneration = 0;
  /// For each step, a word that its kernel sets on meeting a bad index.
  Allocation faults;
  std::vector<size_t> checkingSteps;
  std::unordered_map<const artifact::StepT *, Region> regions;
  KernelCall kernelCall;
  Replayer replayer;
  std::optional<Loans> loans;
  Turn turn;
  /// Whether each step is an NVTX range.
  bool namesSteps;
};

} // namespace graft::runtime

struct GraftInstance : graft::runtime::Instance {
  using Instance::Instance;
};

#endif // GRAFT_LIB_RUNTIME_INSTANCE_H
