//===- Turn.h - Locks that a forked process can take ------------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_TURN_H
#define GRAFT_LIB_RUNTIME_TURN_H

#include <mutex>

namespace graft::runtime {

/// Guards what all instances share. A fork waits for it, so it is held only
/// briefly, and never around a call of the host's.
std::mutex &getProcessLock();

/// A mutex that is free in a forked process, which lacks the thread that held
/// it.
class Turn {
public:
  Turn();
  Turn(const Turn &) = delete;
  Turn &operator=(const Turn &) = delete;
  ~Turn();

  void lock() { mutex.lock(); }
  void unlock() { mutex.unlock(); }

private:
  std::mutex mutex;
};

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_TURN_H
