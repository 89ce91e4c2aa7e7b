//===- CpuDevice.cpp - Runs kernels on the processor ----------------------===//

#include "CpuFeatures.h"
#include "CpuQueue.h"
#include "Device.h"
#include "Error.h"
#include "graft/Runtime/SharedObject.h"

#include <algorithm>
#include <cstdlib>
#include <sys/mman.h>

using namespace graft::runtime;

namespace {
class CpuDevice : public Device {
public:
  explicit CpuDevice(const Plan &program);

  MemoryKind getMemoryKind() const override {
    return {graft::artifact::Target::Cpu, 0, nullptr, nullptr, nullptr};
  }
  void enter(const GraftCall &call) override {
    threads = std::max(call.threads, 0);
    // A fork may have cut another thread's call short.
    queue.clear();
  }
  void leave() noexcept override { queue.clear(); }
  Allocation allocate(size_t bytes) override;
  void launch(KernelCall &call) override {
    queue.add(kernels[call.kernel], call.parameters, call.tasks, call.work,
              call.fault, call.isJoined);
  }
  void flush() override { queue.run(threads); }
  void wait() override { flush(); }

private:
  SharedObject code;
  std::vector<CpuQueue::Kernel> kernels;
  CpuQueue queue;
  unsigned threads = 0;
};
} // namespace

CpuDevice::CpuDevice(const Plan &program)
    : code(program.code.data(), program.code.size()) {
  for (const std::string &name : program.kernels) {
    kernels.push_back(
        reinterpret_cast<CpuQueue::Kernel>(code.find(name.c_str())));
    if (!kernels.back())
      fail(GRAFT_ERROR_ARTIFACT, "the program lacks its kernel ", name);
  }
}

Allocation CpuDevice::allocate(size_t bytes) {
  constexpr size_t kCacheLine = 64, kHugePage = size_t{2} << 20;
  void *memory = nullptr;
  if (bytes < kHugePage) {
    if (!posix_memalign(&memory, kCacheLine, std::max(bytes, kCacheLine)))
      return {memory, std::free};
  } else if (size_t span = bytes + kHugePage; span > bytes) {
    // Unlike malloc's, this memory returns to the system when it is freed.
    void *mapping = mmap(nullptr, span, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t room = span;
    if (memory = mapping; mapping != MAP_FAILED) {
      // Weights are streamed whole on each call, which small pages slow down.
      madvise(std::align(kHugePage, bytes, memory, room), bytes, MADV_HUGEPAGE);
      return {memory, [=](void *) { munmap(mapping, span); }};
    }
  }
  fail(GRAFT_ERROR_MEMORY, "cannot allocate ", bytes, " bytes");
}

std::unique_ptr<Device> graft::runtime::createCpuDevice(const Plan &program) {
  checkProcessor(program);
  return std::make_unique<CpuDevice>(program);
}
