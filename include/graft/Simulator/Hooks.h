//===- Hooks.h - How simulated kernels call the simulator -------*- C++ -*-===//

#ifndef GRAFT_SIMULATOR_HOOKS_H
#define GRAFT_SIMULATOR_HOOKS_H

#include <cstdint>

namespace graft::sim {

/// A shared object of simulated kernels exports a `Hooks` of this name, which
/// the simulator fills. Each kernel is a `void(void **parameters)`.
inline constexpr const char *kHooksSymbol = "graftSimulatorHooks";

inline constexpr uint32_t kAccessWrites = 1, kAccessShared = 2;
/// A strong access is atomic or volatile, and a weak one is neither. Older
/// programs say neither, so their blocks are not checked for races.
inline constexpr uint32_t kAccessWeak = 4, kAccessStrong = 8;
/// `ld.global.nc`, which a compiler may move to the start of the kernel.
inline constexpr uint32_t kAccessInvariant = 16;

/// What a whole warp does together. Each lane gives some words, and gets four.
enum class WarpOp : uint32_t { // NOLINT(performance-enum-size): kernels pass a
                               // word.
  /// `ldmatrix.x4`. A lane gives the row that it points to.
  LoadMatrices,
  LoadTransposed,
  /// `mma.sync` with sums in f32. A lane gives its registers of a, b and c.
  MultiplyF16,
  MultiplyBF16,
  MultiplyTF32,
  /// Likewise for signed by unsigned bytes, with sums in i32.
  MultiplyBytes,
};
inline constexpr unsigned kWarpOpWords = 10;

/// The most shared memory that a block may have on every GPU since sm_80.
inline constexpr uint32_t kMaxSharedBytes = 99 << 10;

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
  /// Called as a kernel starts, with room for the most shared memory.
  void (*declareShared)(void *address);
  /// The results replace the first of the words.
  void (*runWarpOp)(WarpOp op, uint32_t *words);
  /// `cp.async`, which zeroes what lies past `copied`, and its groups.
  void (*copyAsync)(void *to, const void *from, uint32_t bytes,
                    uint32_t copied);
  void (*commitCopies)();
  void (*waitForCopies)(uint32_t pendingGroups);
  /// `fence.acq_rel.gpu`.
  void (*fence)();
  /// `griddepcontrol.wait` and `griddepcontrol.launch_dependents`.
  void (*waitForEarlier)();
  void (*startLater)();
};

/// The entries that the exported table has room for.
inline constexpr unsigned kHookCapacity = 64;
static_assert(sizeof(Hooks) <= kHookCapacity * sizeof(void *));

} // namespace graft::sim

#endif // GRAFT_SIMULATOR_HOOKS_H
