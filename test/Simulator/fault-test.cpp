//===- fault-test.cpp - Runs faulty kernels in the simulator --------------===//
//
// Each kernel calls the hooks as compiled device code would.
//
//===----------------------------------------------------------------------===//

#include "../../lib/Simulator/Block.h"

#include <cstdio>

using namespace graft::sim;

static constexpr uint32_t kThreads = 64, kAllLanes = ~0U, kWholeWarp = 31;
alignas(16) static int32_t input[kThreads], output[kThreads], shared[kThreads];

static void store(int32_t &place, int32_t value, uint32_t flags = 0) {
  getHooks().access(&place, sizeof(place), alignof(int32_t),
                    flags | kAccessWrites);
  place = value;
}

static int32_t loadShared(const int32_t &place) {
  getHooks().access(&place, sizeof(place), alignof(int32_t), kAccessShared);
  return place;
}

template <bool HasBarrier>
static void reverse(void **) {
  Hooks hooks = getHooks();
  uint32_t thread = hooks.getThread();
  hooks.declareShared(shared);
  store(shared[thread], static_cast<int32_t>(thread), kAccessShared);
  if (HasBarrier)
    hooks.barrier();
  store(output[thread], loadShared(shared[kThreads - 1 - thread]));
}

template <uint32_t PendingGroups>
static void copyAsync(void **) {
  Hooks hooks = getHooks();
  uint32_t thread = hooks.getThread();
  hooks.declareShared(shared);
  input[thread] = 7;
  hooks.copyAsync(&shared[thread], &input[thread], 4, thread ? 4 : 0);
  hooks.commitCopies();
  hooks.waitForCopies(PendingGroups);
  store(output[thread], loadShared(shared[thread]));
}

static void sumWarp(void **) {
  Hooks hooks = getHooks();
  uint32_t sum = hooks.getThread();
  for (uint32_t bits = 16; bits; bits /= 2)
    sum += hooks.exchange(kAllLanes, sum, bits, kWholeWarp);
  store(output[hooks.getThread()], static_cast<int32_t>(sum));
}

static void run(const char *name, void (*kernel)(void **), uint32_t block = 0) {
  Launch launch{
      kernel,
      nullptr,
      kThreads,
      sizeof(shared),
      {{input, sizeof(input), false}, {output, sizeof(output), true}}};
  std::string fault = runBlock(launch, block);
  if (fault.empty())
    std::printf("%s: %d ... %d\n", name, output[0], output[kThreads - 1]);
  else
    std::printf("%s: %s\n", name, fault.c_str());
}

/// Runs `kernel` while one that reads the output and writes the input may not
/// have ended.
static void overlap(const char *name, void (*kernel)(void **)) {
  Overlap earlier{
      {{input, sizeof(input), true}, {output, sizeof(output), false}}};
  Launch launch{
      kernel,
      nullptr,
      1,
      0,
      {{input, sizeof(input), false}, {output, sizeof(output), true}}};
  launch.overlap = &earlier;
  std::string fault = runBlock(launch, 0);
  std::printf("%s: %s\n", name,
              !fault.empty()     ? fault.c_str()
              : earlier.passesOn ? "the next kernel overlaps both"
                                 : "clean");
}

static void overlapKernels() {
  overlap("early read of what is only read", [](void **) {
    getHooks().access(output, 4, 4, kAccessWeak);
    getHooks().waitForEarlier();
    getHooks().startLater();
    store(output[0], 1);
  });
  overlap("early write", [](void **) { store(output[0], 1); });
  overlap("early start of the next", [](void **) {
    getHooks().startLater();
    getHooks().waitForEarlier();
  });
  overlap("no wait", [](void **) {});
}

int main() {
  run("barrier", reverse<true>);
  run("no barrier, even block", reverse<false>, 0);
  run("no barrier, odd block", reverse<false>, 1);
  run("copy", copyAsync<0>);
  run("copy not waited for", copyAsync<1>);
  run("shuffle", sumWarp);
  run("divergent barrier", [](void **) {
    if (getHooks().getThread())
      getHooks().barrier();
  });
  run("divergent shuffle", [](void **) {
    if (getHooks().getThread())
      getHooks().exchange(kAllLanes, 0, 1, kWholeWarp);
  });
  run("divergent mma", [](void **) {
    uint32_t words[kWarpOpWords] = {};
    if (getHooks().getThread())
      getHooks().runWarpOp(WarpOp::MultiplyF16, words);
  });
  run("store past the end", [](void **) {
    getHooks().access(&output[getHooks().getThread()] + 1, 4, 4, kAccessWrites);
  });
  run("past the end", [](void **) {
    getHooks().access(&input[getHooks().getThread()], 8, 4, 0);
  });
  run("misaligned", [](void **) { getHooks().access(&input[1], 16, 16, 0); });
  run("read-only", [](void **) { store(input[0], 1); });
  overlapKernels();
}
