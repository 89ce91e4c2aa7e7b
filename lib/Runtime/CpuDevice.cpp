//===- CpuDevice.cpp - Runs kernels on OpenMP's threads -------------------===//

#include "Device.h"
#include "Error.h"
#include "graft/Runtime/SharedObject.h"

#include <algorithm>
#include <cstdlib>
#include <dlfcn.h>
#include <sys/mman.h>

using namespace graft::runtime;

namespace {
/// Two pools of spinning threads would starve each other, so this is the OpenMP
/// that the process already has, as PyTorch's, or else the system's. With
/// neither, kernels run on the calling thread.
struct OpenMp {
  OpenMp() {
    void *library = dlsym(RTLD_DEFAULT, "GOMP_parallel")
                        ? RTLD_DEFAULT
                        : dlopen("libgomp.so.1", RTLD_NOW);
    auto find = [&](auto &function, const char *name) {
      function = reinterpret_cast<std::decay_t<decltype(function)>>(
          dlsym(library, name));
    };
    find(parallel, "GOMP_parallel");
    find(getThread, "omp_get_thread_num");
    find(getThreads, "omp_get_num_threads");
  }

  void (*parallel)(void (*)(void *), void *, unsigned threads,
                   unsigned flags) = nullptr;
  int (*getThread)() = nullptr;
  int (*getThreads)() = nullptr;
};

class CpuDevice : public Device {
public:
  explicit CpuDevice(const Plan &program);

  void enter(const GraftCall &call) override {
    threads = std::max(call.threads, 0);
  }
  Allocation allocate(size_t bytes) override;
  void launch(KernelCall &call) override;

private:
  using Kernel = void (*)(const int64_t *parameters, int64_t begin,
                          int64_t end);

  SharedObject code;
  std::vector<Kernel> kernels;
  unsigned threads = 0;
};
} // namespace

CpuDevice::CpuDevice(const Plan &program)
    : code(program.code.data(), program.code.size()) {
  for (const std::string &name : program.kernels) {
    kernels.push_back(reinterpret_cast<Kernel>(code.find(name.c_str())));
    if (!kernels.back())
      fail(GRAFT_ERROR_ARTIFACT, "the program lacks its kernel ", name);
  }
}

Allocation CpuDevice::allocate(size_t bytes) {
  constexpr size_t kCacheLine = 64, kHugePage = size_t{2} << 20;
  // Weights are streamed whole on each call, which small pages slow down.
  size_t alignment = bytes >= kHugePage ? kHugePage : kCacheLine;
  void *memory = nullptr;
  if (posix_memalign(&memory, alignment, std::max(bytes, kCacheLine)))
    fail(GRAFT_ERROR_MEMORY, "cannot allocate ", bytes, " bytes");
  if (alignment == kHugePage)
    madvise(memory, bytes, MADV_HUGEPAGE);
  return {memory, std::free};
}

void CpuDevice::launch(KernelCall &call) {
  // About the operations that take as long as waking the other threads.
  constexpr int64_t kParallelWork = 1 << 15;
  static const OpenMp openMp;
  struct Job {
    Kernel kernel;
    const KernelCall &call;
  } job{kernels[call.kernel], call};
  if (!openMp.parallel || threads == 1 || call.tasks == 1 ||
      call.work < kParallelWork)
    return job.kernel(call.parameters.data(), 0, call.tasks);

  auto runShare = [](void *pointer) {
    const Job &job = *static_cast<const Job *>(pointer);
    int64_t thread = openMp.getThread(), count = openMp.getThreads();
    job.kernel(job.call.parameters.data(), job.call.tasks * thread / count,
               job.call.tasks * (thread + 1) / count);
  };
  openMp.parallel(runShare, &job, threads, 0);
}

std::unique_ptr<Device> graft::runtime::createCpuDevice(const Plan &program) {
  return std::make_unique<CpuDevice>(program);
}
