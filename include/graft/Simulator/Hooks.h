//===- Hooks.h - How simulated kernels call the simulator -------*- C++ -*-===//

#ifndef GRAFT_SIMULATOR_HOOKS_H
#define GRAFT_SIMULATOR_HOOKS_H

#include <cstdint>

namespace graft::sim {

/// A shared object of simulated kernels exports a `Hooks` of this name, which
/// the simulator fills. Each kernel is a `void(void **parameters)`.
inline constexpr const char *kHooksSymbol = "graftSimulatorHooks";

inline constexpr uint32_t kAccessWrites = 1, kAccessShared = 2;

/// Stored programs index this table, so new members go at its end.
struct Hooks {
  uint32_t (*getThread)();
  uint32_t (*getBlock)();
  void (*barrier)();
  /// `shfl.sync.bfly`.
  uint32_t (*exchange)(uint32_t members, uint32_t value, uint32_t bits,
                       uint32_t clamp);
  /// Called before each load or store.
  void (*access)(const void *address, uint32_t bytes, uint32_t alignment,
                 uint32_t flags);
  /// Called as a kernel starts, for each array that it has in shared memory.
  void (*declareShared)(void *address, uint32_t bytes);
};

/// The entries that the exported table has room for.
inline constexpr unsigned kHookCapacity = 64;
static_assert(sizeof(Hooks) <= kHookCapacity * sizeof(void *));

} // namespace graft::sim

#endif // GRAFT_SIMULATOR_HOOKS_H
