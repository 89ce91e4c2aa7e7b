//===- Interrupt.cpp - Lets the host stop a long call ---------------------===//

#include "Interrupt.h"
#include "Error.h"

#include <chrono>

using namespace graft;
using Clock = std::chrono::steady_clock;

/// Python's check may wait 5 ms for the interpreter's lock.
static constexpr std::chrono::milliseconds kInterval(50);

namespace {
struct Watch {
  int (*check)(void *) = nullptr;
  void *user = nullptr;
  Clock::time_point next;
};
} // namespace

static Watch &getWatch() {
  thread_local Watch watch;
  return watch;
}

void runtime::setInterruptCheck(int (*check)(void *), void *user) {
  getWatch() = {check, user, {}};
}

bool runtime::isInterrupted() {
  Watch &watch = getWatch();
  if (!watch.check || Clock::now() < watch.next)
    return false;
  bool stops = watch.check(watch.user) != 0;
  watch.next = Clock::now() + kInterval;
  return stops;
}

void runtime::failAsInterrupted() {
  fail(GRAFT_ERROR_INTERRUPTED, "the call was interrupted");
}
