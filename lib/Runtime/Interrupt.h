//===- Interrupt.h - Lets the host stop a long call -------------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_INTERRUPT_H
#define GRAFT_LIB_RUNTIME_INTERRUPT_H

namespace graft::runtime {

void setInterruptCheck(int (*check)(void *user), void *user);
/// Asks this thread's check, unless it has none or was asked a moment ago.
bool isInterrupted();
[[noreturn]] void failAsInterrupted();

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_INTERRUPT_H
