//===- Replayer.h - Runs stretches of steps as CUDA graphs ------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_REPLAYER_H
#define GRAFT_LIB_RUNTIME_REPLAYER_H

#include "Frame.h"

#include <list>
#include <unordered_map>

namespace graft::runtime {

/// A segment is a stretch of launches and recordable regions. Its first run for
/// given sizes is direct, its second is recorded, and from then on it is one
/// launch. A graph holds addresses, so it uses in place only the runtime's own
/// memory and the inputs that stay put. Other inputs, and results, pass through
/// a staging area.
class Replayer {
public:
  class Host {
  public:
    virtual ~Host() = default;
    virtual const BufferView &place(uint32_t buffer, const GraftCall &call) = 0;
    virtual void runDirectly(size_t begin, size_t end,
                             const GraftCall &call) = 0;
    /// The scratch memory that steps use beside their buffers.
    virtual std::array<void *, 2> getWorkspaces() const = 0;
  };

  Replayer(const Plan &program, Device &device, Frame &frame, Host &host)
      : program(program), device(device), frame(frame), host(host) {}

  /// `isRecordable` judges the calls of delegates.
  void findSegments(
      const std::function<bool(const artifact::StepT &)> &isRecordable);
  /// Call this once a call's inputs are bound.
  void noteAddresses();
  /// Replays the segment that starts at a step, and gives its end. If there is
  /// none, or it should run directly, this gives the step.
  size_t run(size_t step, const GraftCall &call);

private:
  struct Use {
    uint32_t buffer;
    bool isWritten;
  };
  struct Recording {
    std::vector<int64_t> sizes;
    std::vector<void *> addresses;
    Allocation graph;
    bool hasFailed = false;
  };
  struct Segment {
    size_t end = 0, launches = 0;
    std::vector<Use> uses;
    /// The symbols that it depends on.
    std::vector<uint32_t> symbols;
    /// The one used last comes first.
    std::list<Recording> recordings;
  };
  struct Staged {
    Use use;
    /// Of the caller's address and that in the staging area, the one that the
    /// frame does not hold.
    void *other;
    /// False for a result that has no memory yet.
    bool isPlaced;
  };
  struct Mobility {
    void *address = nullptr;
    /// It rises with each move, and falls with each call.
    unsigned unrest = 0;
    bool stays = true;
  };

  void addSegment(size_t begin, size_t end);
  /// Null for sizes that are new.
  Recording *findRecording(Segment &segment);
  /// Chooses what to stage, and says whether the copies leave a gain.
  bool chooseStaged(const Segment &segment);
  bool prepare(size_t begin, const Segment &segment, Recording &recording,
               const GraftCall &call);

  const Plan &program;
  Device &device;
  Frame &frame;
  Host &host;
  std::unordered_map<size_t, Segment> segments;
  std::vector<Mobility> mobility;
  Pool staging;
  /// These serve one run, and are kept for their capacity.
  std::vector<Staged> staged;
  std::vector<int64_t> sizes;
  std::vector<void *> addresses;
};

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_REPLAYER_H
