//===- Driver.cpp - The CUDA driver API, simulated ------------------------===//
//
// Device memory is host memory, and a launch has finished when it returns.
//
//===----------------------------------------------------------------------===//

#include "Block.h"
#include "graft/Runtime/SharedObject.h"

#include <cstdlib>
#include <cstring>
#include <elf.h>
#include <mutex>
#include <stdexcept>
#include <utility>

using namespace graft;
using namespace graft::cuda;
using runtime::SharedObject;

namespace {
struct ThreadState {
  unsigned contexts = 0;
  std::vector<Range> ranges;
  std::string problem;
};
} // namespace

static ThreadState &getState() {
  thread_local ThreadState state;
  return state;
}

static Result fail(Result result, std::string problem) {
  getState().problem = std::move(problem);
  return result;
}

static Result needContext() {
  return getState().contexts ? kSuccess
                             : fail(kInvalidContext, "no context is current");
}

static Result loadModule(Module *module, const void *image) {
  if (Result result = needContext())
    return result;
  // The driver is not told the size. An ELF file ends with its section headers.
  Elf64_Ehdr header{};
  if (!image || std::memcmp(image, ELFMAG, SELFMAG) != 0)
    return fail(kInvalidImage, "the kernels are no shared object");
  std::memcpy(&header, image, sizeof(header));
  try {
    auto code = std::make_unique<SharedObject>(
        image, header.e_shoff + size_t{header.e_shnum} * header.e_shentsize);
    auto *hooks = static_cast<sim::Hooks *>(code->find(sim::kHooksSymbol));
    if (!hooks)
      return fail(kInvalidImage,
                  "the kernels were not built for the simulator");
    *hooks = sim::getHooks();
    *module = reinterpret_cast<Module>(code.release());
    return kSuccess;
  } catch (const std::runtime_error &error) {
    return fail(kInvalidImage, error.what());
  }
}

static Result allocate(Pointer *memory, size_t bytes) {
  constexpr size_t kAlignment = 256;
  if (Result result = needContext())
    return result;
  if (!bytes)
    return fail(kInvalidValue, "an allocation must not be empty");
  if (posix_memalign(memory, kAlignment, bytes))
    return fail(kOutOfMemory, "out of memory");
  std::memset(*memory, sim::kPoison, bytes);
  return kSuccess;
}

static Result release(Pointer memory) {
  std::free(memory);
  return needContext();
}

static Result launch(Function function, unsigned blocks, unsigned gridY,
                     unsigned gridZ, unsigned threads, unsigned blockY,
                     unsigned blockZ, unsigned sharedBytes, Stream,
                     void **parameters, void **) {
  if (Result result = needContext())
    return result;
  if (!blocks || blocks > INT32_MAX || !threads ||
      threads > sim::kMaxBlockThreads)
    return fail(kInvalidValue, "the grid or the block is empty or too large");
  if (gridY != 1 || gridZ != 1 || blockY != 1 || blockZ != 1 || sharedBytes)
    return fail(kInvalidValue, "the simulator runs launches of one dimension, "
                               "without dynamic shared memory");
  static std::mutex oneBlockAtATime;
  std::scoped_lock lock(oneBlockAtATime);
  sim::Launch grid{reinterpret_cast<void (*)(void **)>(function), parameters,
                   threads, std::exchange(getState().ranges, {})};
  // Blocks go from last to first, since hardware promises no order.
  for (unsigned block = blocks; block-- > 0;)
    if (std::string fault = sim::runBlock(grid, block); !fault.empty())
      return fail(kLaunchFailed, fault);
  return kSuccess;
}

extern "C" __attribute__((visibility("default"))) void
graftSimulatorFillDriver(Driver *driver) {
  driver->init = [](unsigned) { return kSuccess; };
  driver->getErrorString = [](Result, const char **text) {
    *text = getState().problem.c_str();
    return kSuccess;
  };
  driver->getDevice = [](int *device, int ordinal) {
    *device = ordinal;
    return ordinal ? fail(kInvalidDevice, "the simulator has one GPU")
                   : kSuccess;
  };
  driver->retainContext = [](Context *context, int) {
    static char primary = 0;
    *context = reinterpret_cast<Context>(&primary);
    return kSuccess;
  };
  driver->releaseContext = [](int) { return kSuccess; };
  driver->pushContext = [](Context context) {
    getState().contexts += context != nullptr;
    return needContext();
  };
  driver->popContext = [](Context *) {
    Result result = needContext();
    getState().contexts -= result == kSuccess;
    return result;
  };
  driver->synchronizeContext = needContext;
  driver->loadModule = loadModule;
  driver->unloadModule = [](Module module) {
    delete reinterpret_cast<SharedObject *>(module);
    return needContext();
  };
  driver->getFunction = [](Function *function, Module module,
                           const char *name) {
    *function = static_cast<Function>(
        reinterpret_cast<SharedObject *>(module)->find(name));
    return *function ? kSuccess : fail(kNotFound, "no such kernel");
  };
  driver->allocate = allocate;
  driver->free = release;
  driver->allocateHost = [](void **memory, size_t bytes, unsigned) {
    return allocate(memory, bytes);
  };
  driver->freeHost = release;
  driver->copyToHost = [](void *to, Pointer from, size_t bytes, Stream) {
    std::memcpy(to, from, bytes);
    return needContext();
  };
  driver->synchronizeStream = [](Stream) { return needContext(); };
  driver->launch = launch;
  driver->confineLaunch = [](const Range *ranges, size_t count) {
    getState().ranges.assign(ranges, ranges + count);
  };
}
