//===- Turn.cpp - Locks that a forked process can take --------------------===//

#include "Turn.h"

#include <pthread.h>
#include <unordered_set>

using namespace graft::runtime;

namespace {
struct Process {
  Process();

  std::mutex lock;
  std::unordered_set<std::mutex *> turns;
};
} // namespace

/// It is never destroyed, since an instance may outlive the statics.
static Process &getProcess() {
  static auto *process = new Process;
  return *process;
}

Process::Process() {
  pthread_atfork([] { getProcess().lock.lock(); },
                 [] { getProcess().lock.unlock(); },
                 [] {
                   for (std::mutex *turn : getProcess().turns)
                     new (turn) std::mutex;
                   getProcess().lock.unlock();
                 });
}

std::mutex &graft::runtime::getProcessLock() { return getProcess().lock; }

Turn::Turn() {
  std::scoped_lock lock(getProcessLock());
  getProcess().turns.insert(&mutex);
}

Turn::~Turn() {
  std::scoped_lock lock(getProcessLock());
  getProcess().turns.erase(&mutex);
}
