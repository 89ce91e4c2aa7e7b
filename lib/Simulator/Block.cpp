//===- Block.cpp - Runs the threads of a simulated block ------------------===//
//
// Each thread is a fiber that runs until it must wait for others. Threads go in
// rising order in even blocks and falling order in odd ones, since hardware
// promises no order.
//
//===----------------------------------------------------------------------===//

#include "Block.h"
#include "Races.h"
#include "WarpOps.h"

#include <boost/context/fiber.hpp>

#include <algorithm>
#include <cstring>
#include <memory>

using namespace graft;
using namespace graft::sim;
namespace context = boost::context;

static constexpr size_t kStackBytes = size_t{128} << 10;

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

enum class State : uint8_t { Ready, AtBarrier, AtShuffle, AtWarpOp, Done };

/// A `cp.async` that has not been waited for.
struct PendingCopy {
  void *to;
  uint32_t bytes, group;
  std::array<char, 16> contents;
};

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
  /// The warp op that it waits in.
  WarpOp op = WarpOp::LoadMatrices;
  uint32_t *words = nullptr;
  std::vector<PendingCopy> copies;
  uint32_t committedGroups = 0;
  bool hasWaited = false;
};

class Block {
public:
  Block(const Launch &launch, uint32_t number)
      : number(number), launch(launch), threads(launch.threads),
        races(launch.sharedBytes) {}

  std::string run();
  void wait(State state);
  uint32_t exchange(uint32_t members, uint32_t value, uint32_t bits,
                    uint32_t clamp);
  void joinWarpOp(WarpOp op, uint32_t *words);
  /// `instruction` tells the accesses of a kernel apart.
  void access(const void *instruction, const void *address, uint32_t bytes,
              uint32_t alignment, uint32_t flags);
  void declareShared(void *address);
  void copyAsync(const void *instruction, void *to, const void *from,
                 uint32_t bytes, uint32_t copied);
  void commitCopies() { ++threads[running].committedGroups; }
  void waitForCopies(uint32_t pendingGroups);
  void fence();
  void waitForEarlier() { hasWaited = threads[running].hasWaited = true; }
  void startLater();

  const uint32_t number;
  uint32_t running = 0;

private:
  void stop(const std::string &problem);
  /// Says what an access to global memory races with, or gives null.
  const char *findRace(uintptr_t address, uint32_t bytes, uint32_t flags);
  bool releaseShuffles();
  bool releaseWarpOps();
  bool releaseBarrier();
  uint32_t getSharedOffset(const void *address) const {
    return static_cast<const char *>(address) - shared;
  }

  const Launch &launch;
  std::vector<Thread> threads;
  context::fiber scheduler;
  const char *shared = nullptr;
  RaceDetector races;
  std::string fault;
  bool hasWaited = false;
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

void Block::joinWarpOp(WarpOp op, uint32_t *words) {
  threads[running].op = op;
  threads[running].words = words;
  wait(State::AtWarpOp);
}

void Block::fence() {
  if (launch.races)
    launch.races->fence(running);
}

void Block::startLater() {
  if (launch.overlap && !hasWaited)
    launch.overlap->passesOn = true;
}

const char *Block::findRace(uintptr_t address, uint32_t bytes, uint32_t flags) {
  bool writes = flags & kAccessWrites, isEarly = !threads[running].hasWaited;
  if (launch.overlap && (isEarly || flags & kAccessInvariant) &&
      launch.overlap->conflicts(address, bytes, writes))
    return isEarly ? "that an earlier kernel may still use, before "
                     "griddepcontrol.wait"
                   : "that an earlier kernel may still write, with "
                     "ld.global.nc";
  if (launch.races && flags & (kAccessWeak | kAccessStrong) &&
      !launch.races->add(running, address, bytes, writes,
                         flags & kAccessStrong))
    return "that another block has used";
  return nullptr;
}

void Block::access(const void *instruction, const void *address, uint32_t bytes,
                   uint32_t alignment, uint32_t flags) {
  auto begin = reinterpret_cast<uintptr_t>(address);
  bool writes = flags & kAccessWrites, isShared = flags & kAccessShared;
  auto holds = [&](const cuda::Range &range) {
    uintptr_t offset = begin - reinterpret_cast<uintptr_t>(range.begin);
    return offset < range.bytes && bytes <= range.bytes - offset &&
           (range.writable || !writes);
  };
  const char *problem = nullptr;
  if (isShared
          ? !holds({shared, launch.sharedBytes, true})
          : std::none_of(launch.ranges.begin(), launch.ranges.end(), holds))
    problem = "out of bounds";
  else if (begin & (alignment - 1))
    problem = "at a misaligned address";
  else if (!isShared)
    problem = findRace(begin, bytes, flags);
  else if (!races.add(flags & kAccessStrong ? RaceDetector::kAtomics : running,
                      getSharedOffset(address), bytes, writes))
    problem = "that another thread has used since the last barrier";
  if (problem)
    stop((writes ? "writes " : "reads ") + std::to_string(bytes) +
         " bytes of " + (isShared ? "shared" : "global") + " memory " +
         problem);
  if (launch.traffic && isShared)
    launch.traffic->addShared(instruction, running, getSharedOffset(address),
                              bytes);
  else if (launch.traffic)
    launch.traffic->addGlobal(begin, bytes, writes);
}

void Block::declareShared(void *address) {
  if (!shared)
    shared =
        static_cast<char *>(std::memset(address, kPoison, launch.sharedBytes));
}

/// The destination holds poison until the thread waits for the copy.
void Block::copyAsync(const void *instruction, void *to, const void *from,
                      uint32_t bytes, uint32_t copied) {
  PendingCopy copy{to, bytes, threads[running].committedGroups, {}};
  if (copied > bytes || bytes > copy.contents.size())
    stop("copies more bytes than it may");
  access(instruction, to, bytes, bytes, kAccessWrites | kAccessShared);
  if (copied)
    access(instruction, from, copied, bytes, kAccessWeak);
  std::memcpy(copy.contents.data(), from, copied);
  std::memset(to, kPoison, bytes);
  threads[running].copies.push_back(copy);
}

void Block::waitForCopies(uint32_t pendingGroups) {
  Thread &thread = threads[running];
  auto copy = thread.copies.begin();
  for (; copy != thread.copies.end() &&
         copy->group + pendingGroups < thread.committedGroups;
       ++copy) {
    if (!races.add(running, getSharedOffset(copy->to), copy->bytes, true))
      stop("completes a copy to shared memory that another thread has used");
    std::memcpy(copy->to, copy->contents.data(), copy->bytes);
  }
  thread.copies.erase(thread.copies.begin(), copy);
}

bool Block::releaseWarpOps() {
  bool released = false;
  for (size_t first = 0; first + kWarpSize <= threads.size();
       first += kWarpSize) {
    Thread *lanes = &threads[first];
    if (!std::all_of(lanes, lanes + kWarpSize, [&](const Thread &lane) {
          return lane.state == State::AtWarpOp && lane.op == lanes->op;
        }))
      continue;
    std::array<uint32_t *, kWarpSize> words{};
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      words[lane] = lanes[lane].words;
      lanes[lane].state = State::Ready;
    }
    runWarpOp(lanes->op, words);
    released = true;
  }
  return released;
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
  races.passBarrier();
  if (launch.races)
    launch.races->passBarrier();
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
  } while (releaseWarpOps() || releaseShuffles() || releaseBarrier());
  for (const Thread &thread : threads)
    if (thread.state != State::Done)
      return "block " + std::to_string(number) + " waits at a " +
             (thread.state == State::AtBarrier   ? "barrier"
              : thread.state == State::AtShuffle ? "shuffle"
                                                 : "matrix instruction") +
             " that not all of its threads reach";
  // The next kernel would take the end of this one for the end of all before.
  if (launch.overlap && !hasWaited)
    return "block " + std::to_string(number) +
           " ends without griddepcontrol.wait";
  return "";
}

std::string sim::runBlock(const Launch &launch, uint32_t number) {
  Block block(launch, number);
  current = &block;
  if (launch.races)
    launch.races->beginBlock();
  std::string fault = block.run();
  current = nullptr;
  if (launch.traffic)
    launch.traffic->finishBlock();
  return fault;
}

static void accessFromKernel(const void *address, uint32_t bytes,
                             uint32_t alignment, uint32_t flags) {
  current->access(__builtin_return_address(0), address, bytes, alignment,
                  flags);
}

static void copyFromKernel(void *to, const void *from, uint32_t bytes,
                           uint32_t copied) {
  current->copyAsync(__builtin_return_address(0), to, from, bytes, copied);
}

Hooks sim::getHooks() {
  Hooks hooks{};
  hooks.getThread = [] { return current->running; };
  hooks.getBlock = [] { return current->number; };
  hooks.barrier = [] { current->wait(State::AtBarrier); };
  hooks.exchange = [](auto... operands) {
    return current->exchange(operands...);
  };
  hooks.access = accessFromKernel;
  hooks.declareShared = [](void *address) { current->declareShared(address); };
  hooks.runWarpOp = [](WarpOp op, uint32_t *words) {
    current->joinWarpOp(op, words);
  };
  hooks.copyAsync = copyFromKernel;
  hooks.commitCopies = [] { current->commitCopies(); };
  hooks.waitForCopies = [](uint32_t groups) { current->waitForCopies(groups); };
  hooks.fence = [] { current->fence(); };
  hooks.waitForEarlier = [] { current->waitForEarlier(); };
  hooks.startLater = [] { current->startLater(); };
  return hooks;
}
