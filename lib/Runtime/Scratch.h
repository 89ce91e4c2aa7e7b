//===- Scratch.h - Memory that instances use in turn ------------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_SCRATCH_H
#define GRAFT_LIB_RUNTIME_SCRATCH_H

#include "Device.h"

namespace graft::runtime {

/// Memory that an instance needs only during a call. It takes a block of its
/// own if it has one, and otherwise borrows one that is idle, so programs that
/// run one after another hold only what the largest needs. A block goes with
/// the instance that allocated it, or when a larger one makes it needless.
class Scratch {
public:
  /// Each use has blocks of its own, so that a call's addresses stay put.
  /// Counters start as zeros, and every kernel leaves them so.
  enum class Use : uint8_t { Arena, Workspace, Counters };

  Scratch(std::shared_ptr<Device> device, Use use)
      : device(std::move(device)), use(use) {}
  Scratch(const Scratch &) = delete;
  Scratch &operator=(const Scratch &) = delete;

  /// The memory lasts until the next of these or `release`.
  void *reserve(size_t bytes);
  void release() noexcept;

private:
  struct Block;
  using Blocks = std::vector<std::shared_ptr<Block>>;

  static std::vector<std::weak_ptr<Block>> &getAllBlocks();
  /// Marks as busy a block that fits, or else those that are too small.
  Blocks claim(size_t bytes);
  void allocate(size_t bytes, const Blocks &replaced);

  std::shared_ptr<Device> device;
  Use use;
  Blocks own;
  std::shared_ptr<Block> current;
  /// A graph that the caller has captured may run at any time, so its memory is
  /// neither lent nor replaced.
  std::vector<Pool> captured;
};

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_SCRATCH_H
