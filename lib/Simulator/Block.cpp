//===- Block.cpp - Runs the threads of a simulated block ------------------===//
//
// Each thread is a fiber that runs until it must wait for others. Threads go in
// rising order in even blocks and falling order in odd ones, so a missing
// barrier reads poison or stale data in one or the other.
//
//===----------------------------------------------------------------------===//

#include "Block.h"

#include <boost/context/fiber.hpp>

#include <algorithm>
#include <cstring>
#include <memory>

using namespace graft;
using namespace graft::sim;
namespace context = boost::context;

static constexpr uint32_t kWarpSize = 32;
static constexpr size_t kStackBytes = size_t{128} << 10;
static constexpr size_t kMaxSharedBytes = size_t{48} << 10;

namespace {
/// Stacks are kept for the next block, since mapping them costs more than most
/// threads do.
struct KeptStack {
  context::stack_context allocate() const {
    static const std::unique_ptr<char[]> stacks(
        new char[kMaxBlockThreads * kStackBytes]);
    context::stack_context stack;
    stack.size = kStackBytes;
    stack.sp = stacks.get() + (thread + 1) * kStackBytes;
    return stack;
  }
  void deallocate(context::stack_context &) const noexcept {}

  size_t thread;
};

enum class State : uint8_t { Ready, AtBarrier, AtShuffle, Done };

struct Thread {
  Thread() : fiber() {}
  Thread(const Thread &) = delete;
  Thread &operator=(const Thread &) = delete;
  // A fiber that a fault left unfinished is abandoned. Destroying it would
  // unwind through the kernel, which has no tables for that.
  ~Thread() {} // NOLINT(modernize-use-equals-default)

  union {
    context::fiber fiber;
  };
  State state = State::Ready;
  /// The shuffle that it waits in.
  uint32_t members = 0, source = 0, offered = 0, received = 0;
};

class Block {
public:
  Block(const Launch &launch, uint32_t number)
      : number(number), launch(launch), threads(launch.threads) {}

  std::string run();
  void wait(State state);
  uint32_t exchange(uint32_t members, uint32_t value, uint32_t bits,
                    uint32_t clamp);
  void access(const void *address, uint32_t bytes, uint32_t alignment,
              uint32_t flags);
  void declareShared(void *address, uint32_t bytes);

  const uint32_t number;
  uint32_t running = 0;

private:
  void stop(const std::string &problem);
  bool releaseShuffles();
  bool releaseBarrier();

  const Launch &launch;
  std::vector<Thread> threads;
  context::fiber scheduler;
  std::vector<cuda::Range> shared;
  size_t sharedBytes = 0;
  std::string fault;
};
} // namespace

static Block *current = nullptr;

void Block::wait(State state) {
  threads[running].state = state;
  scheduler = std::move(scheduler).resume();
}

/// Never returns to the kernel.
void Block::stop(const std::string &problem) {
  fault = "thread " + std::to_string(running) + " of block " +
          std::to_string(number) + " " + problem;
  wait(State::Done);
}

uint32_t Block::exchange(uint32_t members, uint32_t value, uint32_t bits,
                         uint32_t clamp) {
  uint32_t lane = running % kWarpSize, source = lane ^ (bits % kWarpSize);
  uint32_t segment = (clamp >> 8) % kWarpSize;
  if (source > ((lane & segment) | (clamp % kWarpSize & ~segment)))
    source = lane;
  if (!(members >> lane & 1) || !(members >> source & 1))
    stop("shuffles with a lane that is not in the mask");
  Thread &thread = threads[running];
  thread.members = members;
  thread.source = running - lane + source;
  thread.offered = value;
  wait(State::AtShuffle);
  return thread.received;
}

void Block::access(const void *address, uint32_t bytes, uint32_t alignment,
                   uint32_t flags) {
  auto begin = reinterpret_cast<uintptr_t>(address);
  bool writes = flags & kAccessWrites, isShared = flags & kAccessShared;
  const std::vector<cuda::Range> &ranges = isShared ? shared : launch.ranges;
  bool inside =
      std::any_of(ranges.begin(), ranges.end(), [&](const cuda::Range &range) {
        uintptr_t offset = begin - reinterpret_cast<uintptr_t>(range.begin);
        return offset < range.bytes && bytes <= range.bytes - offset &&
               (range.writable || !writes);
      });
  if (inside && !(begin & (alignment - 1)))
    return;
  stop((writes ? "writes " : "reads ") + std::to_string(bytes) + " bytes of " +
       (isShared ? "shared" : "global") + " memory " +
       (inside ? "at a misaligned address" : "out of bounds"));
}

void Block::declareShared(void *address, uint32_t bytes) {
  if (std::any_of(shared.begin(), shared.end(), [&](const cuda::Range &range) {
        return range.begin == address;
      }))
    return;
  std::memset(address, kPoison, bytes);
  shared.push_back({address, bytes, true});
  sharedBytes += bytes;
  if (sharedBytes > kMaxSharedBytes)
    stop("declares more than 48 KiB of shared memory");
}

bool Block::releaseShuffles() {
  bool released = false;
  for (uint32_t waiting = 0; waiting < threads.size(); ++waiting) {
    if (threads[waiting].state != State::AtShuffle)
      continue;
    uint32_t members = threads[waiting].members, arrived = 0;
    uint32_t first = waiting - waiting % kWarpSize;
    uint32_t lanes = std::min<uint32_t>(kWarpSize, threads.size() - first);
    for (uint32_t lane = 0; lane < lanes; ++lane)
      if (const Thread &other = threads[first + lane];
          other.state == State::AtShuffle && other.members == members)
        arrived |= 1u << lane;
    if (arrived != members)
      continue;
    for (uint32_t lane = 0; lane < lanes; ++lane) {
      if (Thread &thread = threads[first + lane]; members >> lane & 1) {
        thread.received = threads[thread.source].offered;
        thread.state = State::Ready;
      }
    }
    released = true;
  }
  return released;
}

/// Stricter than hardware: a thread that has returned does not count as there.
bool Block::releaseBarrier() {
  if (!std::all_of(threads.begin(), threads.end(), [](const Thread &thread) {
        return thread.state == State::AtBarrier;
      }))
    return false;
  for (Thread &thread : threads)
    thread.state = State::Ready;
  return true;
}

std::string Block::run() {
  for (size_t thread = 0; thread < threads.size(); ++thread)
    threads[thread].fiber = context::fiber(
        std::allocator_arg, KeptStack{thread}, [this](context::fiber &&caller) {
          scheduler = std::move(caller);
          launch.kernel(launch.parameters);
          threads[running].state = State::Done;
          return std::move(scheduler);
        });
  do {
    for (uint32_t turn = 0; turn < threads.size(); ++turn) {
      running = number % 2 ? threads.size() - 1 - turn : turn;
      if (Thread &thread = threads[running]; thread.state == State::Ready)
        thread.fiber = std::move(thread.fiber).resume();
      if (!fault.empty())
        return fault;
    }
  } while (releaseShuffles() || releaseBarrier());
  for (const Thread &thread : threads)
    if (thread.state != State::Done)
      return "block " + std::to_string(number) + " waits at a " +
             (thread.state == State::AtBarrier ? "barrier" : "shuffle") +
             " that not all of its threads reach";
  return "";
}

std::string sim::runBlock(const Launch &launch, uint32_t number) {
  Block block(launch, number);
  current = &block;
  std::string fault = block.run();
  current = nullptr;
  return fault;
}

Hooks sim::getHooks() {
  Hooks hooks{};
  hooks.getThread = [] { return current->running; };
  hooks.getBlock = [] { return current->number; };
  hooks.barrier = [] { current->wait(State::AtBarrier); };
  hooks.exchange = [](auto... operands) {
    return current->exchange(operands...);
  };
  hooks.access = [](auto... operands) { current->access(operands...); };
  hooks.declareShared = [](auto... operands) {
    current->declareShared(operands...);
  };
  return hooks;
}
