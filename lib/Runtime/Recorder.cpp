//===- Recorder.cpp - Makes one CUDA graph of several calls ---------------===//

#include "Recorder.h"
#include "Error.h"

using namespace graft::runtime;

static GraftCall makeCall(void *stream) {
  GraftCall call{};
  call.stream = stream;
  return call;
}

void Recording::replay(void *stream) const {
  DeviceScope scope(*device, makeCall(stream));
  device->replay(graph);
}

Recorder::Recorder(const Plan &program, int32_t ordinal) {
  if (program.target == artifact::Target::Cpu)
    fail(GRAFT_ERROR_ARGUMENT, "calls on the CPU cannot be recorded");
  device = openCudaDevice(program, ordinal);
}

std::unique_ptr<Recording>
Recorder::record(void *stream, const std::function<void(void *)> &work) const {
  // Within this, the caller may allocate the calls' results.
  DeviceScope scope(*device, makeCall(stream));
  return std::make_unique<Recording>(device, device->record(work));
}

void Recorder::download(void *stream, void *to, void *from,
                        size_t bytes) const {
  DeviceScope scope(*device, makeCall(stream));
  device->download(to, from, bytes);
}
