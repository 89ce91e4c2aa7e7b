//===- Ordering.cpp - Which simulated work is known to be done ------------===//

#include "Ordering.h"
#include "Counts.h"
#include "Streams.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

using namespace graft;
using namespace graft::cuda;

namespace {
/// A handle, and the thread if each has its own stream under it.
using StreamId = std::pair<Stream, uint64_t>;

/// For each stream, how much of its work comes before some point.
struct Clock {
  void follow(const Clock &other) {
    for (auto [stream, count] : other.counts)
      counts[stream] = std::max(counts[stream], count);
  }
  bool follows(const Clock &other) const {
    return std::all_of(other.counts.begin(), other.counts.end(), [&](auto own) {
      auto found = counts.find(own.first);
      return found != counts.end() && found->second >= own.second;
    });
  }

  std::map<StreamId, uint64_t> counts;
};

struct Allocation {
  size_t bytes;
  Clock accesses, writes;
};

struct Timeline {
  std::mutex mutex;
  Clock host;
  std::map<StreamId, Clock> streams;
  std::map<StreamId, std::vector<Range>> running;
  std::map<const char *, Allocation> allocations;
};
} // namespace

/// It is never destroyed, since an instance may outlive the statics.
static Timeline &getTimeline() {
  static auto *timeline = new Timeline;
  return *timeline;
}

static StreamId &getWorkingStream() {
  thread_local StreamId stream;
  return stream;
}

static StreamId identify(Stream stream) {
  static std::atomic<uint64_t> threads = 0;
  thread_local uint64_t thread = ++threads;
  return {stream,
          reinterpret_cast<uintptr_t>(stream) == kStreamPerThread ? thread : 0};
}

template <typename Action>
static auto withTimeline(Action action) {
  std::scoped_lock lock(getTimeline().mutex);
  return action(getTimeline());
}

void sim::noteAllocation(const void *memory, size_t bytes) {
  withTimeline([&](Timeline &all) {
    all.allocations[static_cast<const char *>(memory)] = {bytes, {}, {}};
  });
}

void sim::noteRelease(const void *memory) {
  withTimeline([&](Timeline &all) {
    auto entry = all.allocations.extract(static_cast<const char *>(memory));
    count(&Counts::freesInUse,
          entry && !all.host.follows(entry.mapped().accesses));
  });
}

void sim::beginWork(Stream stream) {
  StreamId id = getWorkingStream() = identify(stream);
  withTimeline([&](Timeline &all) {
    all.streams[id].follow(all.host);
    ++all.streams[id].counts[id];
  });
}

Result sim::noteAccess(const Range &range) {
  const auto *begin = static_cast<const char *>(range.begin);
  return withTimeline([&](Timeline &all) {
    auto next = all.allocations.upper_bound(begin);
    if (!range.bytes || next == all.allocations.begin())
      return kSuccess;
    auto &[start, allocation] = *std::prev(next);
    if (begin >= start + allocation.bytes)
      return kSuccess;
    StreamId id = getWorkingStream();
    Clock &now = all.streams[id];
    if (!now.follows(range.writable ? allocation.accesses : allocation.writes))
      return fail(kLaunchFailed,
                  "it uses memory that another stream may still be using");
    allocation.accesses.counts[id] = now.counts[id];
    if (range.writable)
      allocation.writes.counts[id] = now.counts[id];
    return kSuccess;
  });
}

std::vector<Range> sim::exchangeRunning(std::vector<Range> ranges) {
  return withTimeline([&](Timeline &all) {
    return std::exchange(all.running[getWorkingStream()], std::move(ranges));
  });
}

void sim::noteFinished(Stream stream) {
  withTimeline(
      [&](Timeline &all) { all.host.follow(all.streams[identify(stream)]); });
}

void sim::noteAllFinished() {
  withTimeline([](Timeline &all) {
    for (const auto &[id, clock] : all.streams)
      all.host.follow(clock);
  });
}

static Clock &getClock(Event event) {
  return *reinterpret_cast<Clock *>(event);
}

void sim::fillEventFunctions(Driver &driver) {
  driver.createEvent = [](Event *event, unsigned) {
    *event = reinterpret_cast<Event>(new Clock);
    return needContext();
  };
  driver.destroyEvent = [](Event event) {
    delete &getClock(event);
    return needContext();
  };
  driver.recordEvent = [](Event event, Stream stream) {
    withTimeline([&](Timeline &all) {
      getClock(event) = all.streams[identify(stream)];
    });
    return forbidIfCaptured(stream, "recording an outside event");
  };
  driver.followEvent = [](Stream stream, Event event, unsigned) {
    withTimeline([&](Timeline &all) {
      all.streams[identify(stream)].follow(getClock(event));
    });
    return forbidIfCaptured(stream, "following an outside event");
  };
  driver.synchronizeEvent = [](Event event) {
    count(&Counts::waits);
    if (Result result = forbidInCapture("waiting for an event"))
      return result;
    withTimeline([&](Timeline &all) { all.host.follow(getClock(event)); });
    return kSuccess;
  };
}
