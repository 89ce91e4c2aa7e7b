//===- Streams.cpp - Simulated streams, captures and graphs ---------------===//

#include "Streams.h"
#include "Counts.h"
#include "Ordering.h"

#include <atomic>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

using namespace graft;
using namespace graft::cuda;
using sim::fail;

namespace {
using Work = std::vector<std::function<Result()>>;

/// A thread has at most one.
struct Capture {
  Stream stream = nullptr;
  int mode = kCaptureGlobal;
  Work work;
  std::atomic<bool> isSpoiled = false;
};

struct Captures {
  std::mutex mutex;
  std::set<Capture *> active;
};
} // namespace

static Capture &getCapture() {
  thread_local Capture capture;
  return capture;
}

/// It is never destroyed, since an instance may outlive the statics.
static Captures &getCaptures() {
  static auto *captures = new Captures;
  return *captures;
}

static int &getThreadMode() {
  thread_local int mode = kCaptureGlobal;
  return mode;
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
  if (!isCaptured(stream)) {
    beginWork(stream);
    return work();
  }
  getCapture().work.push_back(std::move(work));
  return getCapture().isSpoiled ? failAsSpoiled() : kSuccess;
}

/// Fails if any capture `conflicts` with the action, and spoils those that do.
static Result forbid(const char *action,
                     const std::function<bool(const Capture &)> &conflicts) {
  std::scoped_lock lock(getCaptures().mutex);
  Result result = sim::needContext();
  for (Capture *capture : getCaptures().active) {
    if (!conflicts(*capture))
      continue;
    capture->isSpoiled = true;
    result = fail(kCaptureUnsupported,
                  std::string(action) + " is not permitted during a capture");
  }
  return result;
}

Result sim::forbidInCapture(const char *action) {
  int mode = getThreadMode();
  return forbid(action, [&](const Capture &capture) {
    if (mode == kCaptureRelaxed || capture.mode == kCaptureRelaxed)
      return false;
    return &capture == &getCapture() ||
           (mode == kCaptureGlobal && capture.mode == kCaptureGlobal);
  });
}

Result sim::forbidIfCaptured(Stream stream, const char *action) {
  return forbid(action,
                [&](const Capture &each) { return each.stream == stream; });
}

static Result beginCapture(Stream stream, int mode) {
  Capture &capture = getCapture();
  if (!stream)
    return fail(kCaptureUnsupported, "the default stream cannot be captured");
  if (capture.stream)
    return fail(kIllegalState, "a thread has one capture");
  std::scoped_lock lock(getCaptures().mutex);
  capture.stream = stream;
  capture.mode = mode;
  getCaptures().active.insert(&capture);
  return sim::needContext();
}

static Result endCapture(Stream stream, Graph *graph) {
  *graph = nullptr;
  if (!isCaptured(stream))
    return fail(kIllegalState, "this thread is not capturing the stream");
  Capture &capture = getCapture();
  std::scoped_lock lock(getCaptures().mutex);
  getCaptures().active.erase(&capture);
  capture.stream = nullptr;
  Work work = std::exchange(capture.work, {});
  if (capture.isSpoiled.exchange(false))
    return failAsSpoiled();
  *graph = reinterpret_cast<Graph>(new Work(std::move(work)));
  return kSuccess;
}

static Result launchGraph(GraphExec graph, Stream stream) {
  if (Result result = sim::forbidIfCaptured(stream, "launching a graph"))
    return result;
  sim::count(&sim::Counts::graphLaunches);
  sim::beginWork(stream);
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
    Result result = forbidIfCaptured(stream, "waiting for the stream");
    result = result ? result : forbidInCapture("waiting for a stream");
    if (result == kSuccess)
      noteFinished(stream);
    return result;
  };
  driver.synchronizeContext = [] {
    count(&Counts::waits);
    Result result =
        forbid("waiting for the context", [](const Capture &) { return true; });
    if (result == kSuccess)
      noteAllFinished();
    return result;
  };
  driver.exchangeCaptureMode = [](int *mode) {
    std::swap(*mode, getThreadMode());
    return kSuccess;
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
