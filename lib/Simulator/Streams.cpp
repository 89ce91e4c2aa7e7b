//===- Streams.cpp - Simulated streams, captures and graphs ---------------===//

#include "Streams.h"
#include "Counts.h"

#include <utility>
#include <vector>

using namespace graft;
using namespace graft::cuda;
using sim::fail;

namespace {
using Work = std::vector<std::function<Result()>>;

/// A thread has at most one, in the thread-local mode, which is all that the
/// runtime uses.
struct Capture {
  Stream stream = nullptr;
  Work work;
  bool isSpoiled = false;
};
} // namespace

static Capture &getCapture() {
  thread_local Capture capture;
  return capture;
}

static bool isCaptured(Stream stream) {
  return stream && getCapture().stream == stream;
}

static Result failAsSpoiled() {
  return fail(kCaptureInvalidated, "an earlier error has spoiled the capture");
}

Result sim::enqueue(Stream stream, std::function<Result()> work) {
  if (Result result = needContext())
    return result;
  if (!isCaptured(stream))
    return work();
  getCapture().work.push_back(std::move(work));
  return getCapture().isSpoiled ? failAsSpoiled() : kSuccess;
}

Result sim::forbidInCapture(const char *action) {
  if (!getCapture().stream)
    return needContext();
  getCapture().isSpoiled = true;
  return fail(kCaptureUnsupported,
              std::string(action) + " is not permitted during a capture");
}

static Result forbidIfCaptured(Stream stream, const char *action) {
  return isCaptured(stream) ? sim::forbidInCapture(action) : sim::needContext();
}

static Result beginCapture(Stream stream, int mode) {
  if (!stream)
    return fail(kCaptureUnsupported, "the default stream cannot be captured");
  if (getCapture().stream || mode != kCaptureThreadLocal)
    return fail(kIllegalState, "a thread has one capture, which is its own");
  getCapture().stream = stream;
  return sim::needContext();
}

static Result endCapture(Stream stream, Graph *graph) {
  *graph = nullptr;
  if (!isCaptured(stream))
    return fail(kIllegalState, "this thread is not capturing the stream");
  Capture capture = std::exchange(getCapture(), {});
  if (capture.isSpoiled)
    return failAsSpoiled();
  *graph = reinterpret_cast<Graph>(new Work(std::move(capture.work)));
  return kSuccess;
}

static Result launchGraph(GraphExec graph, Stream stream) {
  if (Result result = forbidIfCaptured(stream, "launching a graph"))
    return result;
  sim::count(&sim::Counts::graphLaunches);
  for (const auto &work : *reinterpret_cast<Work *>(graph))
    if (Result result = work())
      return result;
  return kSuccess;
}

void sim::countIfDirect(Stream stream) {
  count(&Counts::directLaunches, !isCaptured(stream));
}

void sim::fillStreamFunctions(Driver &driver) {
  driver.createStream = [](Stream *stream, unsigned) {
    *stream = reinterpret_cast<Stream>(new char);
    return needContext();
  };
  driver.destroyStream = [](Stream stream) {
    delete reinterpret_cast<char *>(stream);
    return needContext();
  };
  driver.synchronizeStream = [](Stream stream) {
    count(&Counts::waits);
    return forbidIfCaptured(stream, "waiting for the stream");
  };
  driver.isCapturing = [](Stream stream, int *status) {
    *status = isCaptured(stream) ? 1 + getCapture().isSpoiled : 0;
    return needContext();
  };
  driver.beginCapture = beginCapture;
  driver.endCapture = endCapture;
  driver.instantiateGraph = [](GraphExec *executable, Graph graph,
                               unsigned long long) {
    count(&Counts::recordings);
    *executable =
        reinterpret_cast<GraphExec>(new Work(*reinterpret_cast<Work *>(graph)));
    return needContext();
  };
  driver.destroyGraph = [](Graph graph) {
    delete reinterpret_cast<Work *>(graph);
    return needContext();
  };
  driver.destroyGraphExec = [](GraphExec graph) {
    delete reinterpret_cast<Work *>(graph);
    return needContext();
  };
  driver.launchGraph = launchGraph;
}
