//===- Device.h - Where a program's kernels run -----------------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_DEVICE_H
#define GRAFT_LIB_RUNTIME_DEVICE_H

#include "Program.h"
#include "graft-c/Runtime.h"
#include "graft/Runtime/CudaDriver.h"

#include <cstring>
#include <functional>
#include <tuple>

namespace graft::runtime {

using Allocation = std::unique_ptr<void, std::function<void(void *)>>;

/// A launch with everything evaluated.
struct KernelCall {
  uint32_t kernel = 0, blockThreads = 0, sharedBytes = 0;
  int64_t tasks = 0, work = 0;
  /// The pointers, then the symbols.
  std::vector<int64_t> parameters;
  /// What each pointer gives access to.
  std::vector<cuda::Range> ranges;
  /// The status word among the pointers, if there is one.
  const int32_t *fault = nullptr;
  /// Whether it may start before the launch ahead of it ends.
  bool overlaps = false;
  /// On the CPU, whether it shares the threads with the launch ahead of it.
  bool isJoined = false;
};

/// Devices that agree in this can use each other's memory: the target, the GPU,
/// and the members of the allocator.
using MemoryKind =
    std::tuple<artifact::Target, int32_t, void *(*)(void *, size_t),
               void (*)(void *, void *), void *>;
/// Work runs in order if it agrees in this: the stream, and the thread if each
/// has its own stream under that handle.
using Queue = std::pair<void *, uint64_t>;

/// A device with a program's kernels loaded. It outlives its allocations.
class Device {
public:
  virtual ~Device() = default;

  /// The `device` of the tensors that it takes.
  virtual int32_t getTensorDevice() const { return GRAFT_HOST; }
  /// What the address of an input must be a multiple of.
  virtual size_t getAlignment() const { return 1; }

  virtual MemoryKind getMemoryKind() const = 0;
  virtual Queue getQueue() const { return {}; }
  /// Whether the caller is making a graph of its own of this call.
  virtual bool isCaptured() const { return false; }

  /// A call's launches lie between these.
  virtual void enter(const GraftCall &call) = 0;
  virtual void leave() noexcept {}

  virtual Allocation allocate(size_t bytes) = 0;
  /// Memory that kernels write and the host reads.
  virtual Allocation allocateVisible(size_t bytes) { return allocate(bytes); }
  virtual void launch(KernelCall &call) = 0;
  /// Starts the launches that are held back. Those on the host then finish.
  virtual void flush() {}
  /// Waits for the launches so far.
  virtual void wait() = 0;
  /// Waits, on any thread, for the work of the calls that have returned. A
  /// failure is left for the next call to find.
  virtual void waitForCalls() noexcept {}
  /// Copies a few bytes to the host once the launches so far have run.
  virtual void read(void *to, void *from, size_t bytes) {
    wait();
    std::memcpy(to, from, bytes);
  }

  /// Whether this call may record and replay. Only then are the next three
  /// needed.
  virtual bool canReplay() const { return false; }
  /// Takes down, without running it, what `work` launches or queues on the
  /// stream that it is given.
  virtual Allocation record(const std::function<void(void *stream)> &work) {
    return {};
  }
  virtual void replay(const Allocation &recording) {}
  virtual void copy(void *to, void *from, size_t bytes) {}

  virtual void clear(void *data, size_t bytes) {}
  /// Copies between the host and a GPU, and waits.
  virtual void upload(void *to, const void *from, size_t bytes) {}
  virtual void download(void *to, void *from, size_t bytes) {}
};

class DeviceScope {
public:
  DeviceScope(Device &device, const GraftCall &call) : device(device) {
    device.enter(call);
  }
  DeviceScope(const DeviceScope &) = delete;
  DeviceScope &operator=(const DeviceScope &) = delete;
  ~DeviceScope() { device.leave(); }

private:
  Device &device;
};

/// Memory that keeps its device alive.
inline std::shared_ptr<void>
allocateShared(const std::shared_ptr<Device> &device, size_t bytes) {
  auto owner = std::make_shared<std::pair<std::shared_ptr<Device>, Allocation>>(
      device, device->allocate(bytes));
  return {owner, owner->second.get()};
}

/// Memory that only ever grows.
struct Pool {
  void *reserve(Device &device, size_t wanted) {
    if (!memory || bytes < wanted) {
      // The old memory goes first, so that both are never held at once.
      if (memory)
        device.wait();
      memory.reset();
      memory = device.allocate(wanted);
      bytes = wanted;
    }
    return memory.get();
  }

  Allocation memory;
  size_t bytes = 0;
};

/// Buffers that share an allocation start at multiples of this.
inline constexpr size_t kBufferAlignment = 256;
inline size_t alignBuffer(size_t bytes) {
  return (bytes + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
}

std::unique_ptr<Device> createCpuDevice(const Plan &program);
std::unique_ptr<Device> createCudaDevice(const Plan &program, int32_t ordinal,
                                         const GraftCall &call);
/// The same device with no kernels, for its memory.
std::unique_ptr<Device> openCudaDevice(const Plan &program, int32_t ordinal);

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_DEVICE_H
