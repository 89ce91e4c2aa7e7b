//===- Recorder.h - Makes one CUDA graph of several calls -------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_RECORDER_H
#define GRAFT_LIB_RUNTIME_RECORDER_H

#include "Device.h"

namespace graft::runtime {

/// Calls of instances, as one graph. The instances know nothing of its replays,
/// so they and the calls' tensors must outlast it, and a replay must be done
/// before another stream calls them.
class Recording {
public:
  Recording(std::shared_ptr<Device> device, Allocation graph)
      : device(std::move(device)), graph(std::move(graph)) {}
  Recording(const Recording &) = delete;
  Recording &operator=(const Recording &) = delete;
  /// Its owner may then release the memory that it uses.
  ~Recording() { device->waitForCalls(); }

  void replay(void *stream) const;

private:
  std::shared_ptr<Device> device;
  Allocation graph;
};

/// A GPU, for a caller that queues work ahead. One thread at a time may use it
/// and its recordings.
class Recorder {
public:
  /// It is of the kind that `program` runs on.
  Recorder(const Plan &program, int32_t ordinal);

  /// Takes down, without running them, the calls that `work` makes on the
  /// stream that it is given.
  std::unique_ptr<Recording>
  record(void *stream, const std::function<void(void *)> &work) const;
  /// Copies to the host once the stream's work so far is done.
  void download(void *stream, void *to, void *from, size_t bytes) const;

private:
  std::shared_ptr<Device> device;
};

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_RECORDER_H
