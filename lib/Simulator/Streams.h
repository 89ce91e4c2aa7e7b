//===- Streams.h - Simulated streams, captures and graphs -------*- C++ -*-===//

#ifndef GRAFT_LIB_SIMULATOR_STREAMS_H
#define GRAFT_LIB_SIMULATOR_STREAMS_H

#include "graft/Runtime/CudaDriver.h"

#include <functional>
#include <string>

namespace graft::sim {

/// Keeps the text for `cuGetErrorString`, and gives the result.
cuda::Result fail(cuda::Result result, std::string problem);
cuda::Result needContext();

/// Runs the work now, or adds it to the stream's capture.
cuda::Result enqueue(cuda::Stream stream, std::function<cuda::Result()> work);
/// Counts a launch that no capture takes.
void countIfDirect(cuda::Stream stream);
/// What allocates, frees or waits fails during this thread's capture, or any
/// thread's in the global mode, and spoils that. A thread's own mode lifts
/// this.
cuda::Result forbidInCapture(const char *action);
/// Fails, and spoils the capture, if the stream is in one, whatever the mode.
cuda::Result forbidIfCaptured(cuda::Stream stream, const char *action);

void fillStreamFunctions(cuda::Driver &driver);

} // namespace graft::sim

#endif // GRAFT_LIB_SIMULATOR_STREAMS_H
