//===- Scratch.cpp - Memory that instances use in turn --------------------===//

#include "Scratch.h"
#include "Turn.h"

#include <algorithm>

using namespace graft::runtime;

struct Scratch::Block {
  Block(Use use, const Device &device)
      : use(use), kind(device.getMemoryKind()) {}
  Block(const Block &) = delete;
  Block &operator=(const Block &) = delete;
  ~Block() { discard(); }

  void waitForUser() const {
    // A device that is gone has waited for its work.
    if (std::shared_ptr<Device> device = user.lock())
      device->waitForCalls();
  }
  void discard() {
    if (memory)
      waitForUser();
    memory.reset();
  }

  Use use;
  MemoryKind kind;
  std::shared_ptr<void> memory;
  /// Only a thread that has made the block busy may touch the rest.
  bool isBusy = true;
  size_t bytes = 0;
  /// Who had it last. Later work on that queue follows theirs.
  std::weak_ptr<Device> user;
  Queue queue;
};

std::vector<std::weak_ptr<Scratch::Block>> &Scratch::getAllBlocks() {
  static auto *all = new std::vector<std::weak_ptr<Block>>;
  return *all;
}

template <typename List, typename Predicate>
static void eraseIf(List &list, Predicate predicate) {
  list.erase(std::remove_if(list.begin(), list.end(), predicate), list.end());
}

Scratch::Blocks Scratch::claim(size_t bytes) {
  // A block that is destroyed calls the host, so these outlive the lock.
  Blocks others, small;
  std::scoped_lock lock(getProcessLock());
  auto fits = [&](const std::shared_ptr<Block> &block) {
    return !block->isBusy && block->memory && block->bytes >= bytes;
  };
  auto take = [&](const std::shared_ptr<Block> &block) {
    block->isBusy = true;
    current = block;
    return Blocks();
  };
  if (auto found = std::find_if(own.begin(), own.end(), fits);
      found != own.end())
    return take(*found);
  eraseIf(getAllBlocks(), [](const auto &each) { return each.expired(); });
  for (const std::weak_ptr<Block> &each : getAllBlocks()) {
    const std::shared_ptr<Block> &block = others.emplace_back(each.lock());
    if (!block || block->isBusy || !block->memory || block->use != use ||
        block->kind != device->getMemoryKind())
      continue;
    if (block->queue != device->getQueue() &&
        std::find(own.begin(), own.end(), block) == own.end())
      continue;
    if (fits(block))
      return take(block);
    small.push_back(block);
  }
  for (const std::shared_ptr<Block> &block : small)
    block->isBusy = true;
  return small;
}

void Scratch::allocate(size_t bytes, const Blocks &replaced) {
  // The old memory goes first, so that both are never held at once. This very
  // call may have used it.
  if (!replaced.empty())
    device->wait();
  for (const std::shared_ptr<Block> &block : replaced)
    block->discard();
  auto block = std::make_shared<Block>(use, *device);
  block->memory = allocateShared(device, bytes);
  block->bytes = bytes;
  if (use == Use::Counters)
    device->clear(block->memory.get(), bytes);
  std::scoped_lock lock(getProcessLock());
  for (const std::shared_ptr<Block> &old : replaced)
    old->isBusy = false;
  eraseIf(own, [](const auto &each) { return !each->isBusy && !each->memory; });
  getAllBlocks().push_back(block);
  current = own.emplace_back(block);
}

void *Scratch::reserve(size_t bytes) {
  if (device->isCaptured()) {
    if (captured.empty() || captured.back().bytes < bytes)
      captured.emplace_back();
    void *memory = captured.back().reserve(*device, bytes);
    // The caller's allocator may lend it to earlier work in the same graph.
    if (use == Use::Counters)
      device->clear(memory, bytes);
    return memory;
  }
  if (current && current->bytes >= bytes &&
      current->queue == device->getQueue())
    return current->memory.get();
  release();
  if (Blocks small = claim(bytes); !current)
    allocate(bytes, small);
  if (current->queue != device->getQueue() && current->user.lock() != device)
    current->waitForUser();
  current->user = device;
  current->queue = device->getQueue();
  return current->memory.get();
}

void Scratch::release() noexcept {
  if (std::shared_ptr<Block> block = std::move(current)) {
    std::scoped_lock lock(getProcessLock());
    block->isBusy = false;
  }
}
