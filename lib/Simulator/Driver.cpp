//===- Driver.cpp - The CUDA driver API, simulated ------------------------===//
//
// Device memory is host memory, and a launch has finished when it returns.
//
//===----------------------------------------------------------------------===//

#include "Block.h"
#include "Counts.h"
#include "Ordering.h"
#include "Streams.h"
#include "graft/Runtime/SharedObject.h"

#include <cstdlib>
#include <cstring>
#include <deque>
#include <elf.h>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>

using namespace graft;
using namespace graft::cuda;
using sim::fail;
using sim::needContext;

namespace {
struct ThreadState {
  unsigned contexts = 0;
  std::vector<Range> ranges;
  size_t parameters = 0;
  std::string problem;
};

struct Kernel {
  std::string name;
  void (*entry)(void **);
  unsigned maxSharedBytes = kDefaultSharedBytes;
};

struct Code : runtime::SharedObject {
  using SharedObject::SharedObject;
  std::deque<Kernel> kernels;
};
} // namespace

static ThreadState &getState() {
  thread_local ThreadState state;
  return state;
}

Result sim::fail(Result result, std::string problem) {
  getState().problem = std::move(problem);
  return result;
}

Result sim::needContext() {
  return getState().contexts ? kSuccess
                             : fail(kInvalidContext, "no context is current");
}

static Result loadModule(Module *module, const void *image) {
  if (Result result = needContext())
    return result;
  // The simulator runs no PTX, so that gives a module with no kernels.
  if (image && std::strncmp(static_cast<const char *>(image), "//", 2) == 0) {
    *module = nullptr;
    return kSuccess;
  }
  // The driver is not told the size. An ELF file ends with its section headers.
  Elf64_Ehdr header{};
  if (!image || std::memcmp(image, ELFMAG, SELFMAG) != 0)
    return fail(kInvalidImage, "the kernels are no shared object");
  std::memcpy(&header, image, sizeof(header));
  constexpr unsigned char kCudaAbi = 0x41;
  // Some drivers answer so, and not that there is no binary for the GPU.
  if (header.e_ident[EI_OSABI] == kCudaAbi)
    return fail(kInvalidSource, "the cubin is for another GPU");
  try {
    auto code = std::make_unique<Code>(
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
  if (Result result = sim::forbidInCapture("allocating"))
    return result;
  if (!bytes)
    return fail(kInvalidValue, "an allocation must not be empty");
  if (posix_memalign(memory, kAlignment, bytes))
    return fail(kOutOfMemory, "out of memory");
  std::memset(*memory, sim::kPoison, bytes);
  sim::noteAllocation(*memory, bytes);
  return kSuccess;
}

static Result release(Pointer memory) {
  sim::noteRelease(memory);
  std::free(memory);
  return sim::forbidInCapture("freeing");
}

static Result getFunction(Function *function, Module module, const char *name) {
  auto &code = *reinterpret_cast<Code *>(module);
  auto entry = reinterpret_cast<void (*)(void **)>(code.find(name));
  if (!entry)
    return fail(kNotFound, "no such kernel");
  code.kernels.push_back({name, entry});
  *function = reinterpret_cast<Function>(&code.kernels.back());
  return kSuccess;
}

static Result run(const Kernel &kernel, unsigned blocks, sim::Launch grid,
                  std::vector<int64_t> values, bool overlaps) {
  static std::mutex oneBlockAtATime;
  std::scoped_lock lock(oneBlockAtATime);
  std::vector<void *> parameters(values.size());
  for (size_t position = 0; position < values.size(); ++position)
    parameters[position] = &values[position];
  for (const Range &range : grid.ranges)
    if (Result result = sim::noteAccess(range))
      return result;
  sim::Traffic traffic;
  grid.parameters = parameters.data();
  grid.traffic = sim::getCounts() ? &traffic : nullptr;
  std::optional<sim::BlockRaces> races;
  grid.races = blocks > 1 ? &races.emplace(grid.ranges) : nullptr;
  sim::Overlap overlap{sim::exchangeRunning(grid.ranges)};
  grid.overlap = overlaps ? &overlap : nullptr;
  // Blocks go from last to first, since hardware promises no order.
  for (unsigned block = blocks; block-- > 0;)
    if (std::string fault = sim::runBlock(grid, block); !fault.empty())
      return fail(kLaunchFailed, "in " + kernel.name + ", " + fault);
  if (overlap.passesOn) {
    grid.ranges.insert(grid.ranges.end(), overlap.running.begin(),
                       overlap.running.end());
    sim::exchangeRunning(grid.ranges);
  }
  if (sim::Counts *counts = sim::getCounts()) {
    traffic.addTo(counts->kernels[kernel.name]);
    counts->kernels[kernel.name].blocks += blocks;
    counts->overlappingLaunches += overlaps;
  }
  return kSuccess;
}

static Result launch(const LaunchConfig *config, Function function,
                     void **parameters, void **) {
  auto [blocks, gridY, gridZ] = config->grid;
  auto [threads, blockY, blockZ] = config->block;
  unsigned sharedBytes = config->sharedBytes;
  constexpr size_t kMaxParameters = 4096 / sizeof(int64_t);
  const auto &kernel = *reinterpret_cast<Kernel *>(function);
  if (!blocks || blocks > INT32_MAX || !threads ||
      threads > sim::kMaxBlockThreads)
    return fail(kInvalidValue, "the grid or the block is empty or too large");
  if (sharedBytes > kernel.maxSharedBytes ||
      getState().parameters > kMaxParameters)
    return fail(kInvalidValue,
                "the kernel may not have so much shared memory, or "
                "so many parameters");
  if (gridY != 1 || gridZ != 1 || blockY != 1 || blockZ != 1)
    return fail(kInvalidValue, "the simulator runs launches of one dimension");
  // Like the driver, this copies the parameters before it returns.
  std::vector<int64_t> values(getState().parameters);
  for (size_t position = 0; position < values.size(); ++position)
    values[position] = *static_cast<int64_t *>(parameters[position]);
  sim::Launch grid{kernel.entry, nullptr, threads, sharedBytes,
                   std::exchange(getState().ranges, {})};
  bool overlaps = config->numAttributes &&
                  config->attributes->id == kProgrammaticSerialization &&
                  config->attributes->value[0];
  sim::countIfDirect(config->stream);
  return sim::enqueue(config->stream,
                      [&kernel, blocks = blocks, grid, values, overlaps] {
                        return run(kernel, blocks, grid, values, overlaps);
                      });
}

extern "C" __attribute__((visibility("default"))) void
graftSimulatorFillDriver(Driver *driver) {
  driver->init = [](unsigned) { return kSuccess; };
  driver->getVersion = [](int *version) {
    *version = kFirstToOverlapInGraphs;
    return kSuccess;
  };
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
  driver->loadModule = loadModule;
  driver->unloadModule = [](Module module) {
    delete reinterpret_cast<Code *>(module);
    return needContext();
  };
  driver->getFunction = getFunction;
  driver->setFunctionAttribute = [](Function function, int attribute,
                                    int value) {
    auto bytes = static_cast<unsigned>(value);
    if (attribute != kMaxDynamicSharedBytes || bytes > sim::kMaxSharedBytes)
      return fail(kInvalidValue, "a kernel may not have so much shared memory");
    reinterpret_cast<Kernel *>(function)->maxSharedBytes = bytes;
    return kSuccess;
  };
  driver->allocate = allocate;
  driver->free = release;
  driver->allocateHost = [](void **memory, size_t bytes, unsigned) {
    return allocate(memory, bytes);
  };
  driver->freeHost = release;
  driver->copyToHost = [](void *to, Pointer from, size_t bytes, Stream stream) {
    std::memcpy(to, from, bytes);
    return sim::forbidIfCaptured(stream, "copying to pageable memory");
  };
  driver->copyFromHost = [](Pointer to, const void *from, size_t bytes,
                            Stream stream) {
    return sim::enqueue(stream, [=] {
      std::memcpy(to, from, bytes);
      return kSuccess;
    });
  };
  driver->copy = [](Pointer to, Pointer from, size_t bytes, Stream stream) {
    return sim::enqueue(stream, [=] {
      sim::count(&sim::Counts::copiedBytes, bytes);
      std::memcpy(to, from, bytes);
      Result result = sim::noteAccess({from, bytes, /*writable=*/false});
      return result ? result : sim::noteAccess({to, bytes, /*writable=*/true});
    });
  };
  driver->fill = [](Pointer to, unsigned char value, size_t bytes,
                    Stream stream) {
    return sim::enqueue(stream, [=] {
      std::memset(to, value, bytes);
      return sim::noteAccess({to, bytes, /*writable=*/true});
    });
  };
  sim::fillStreamFunctions(*driver);
  sim::fillEventFunctions(*driver);
  driver->launch = launch;
  driver->confineLaunch = [](const Range *ranges, size_t count,
                             size_t parameters) {
    getState().ranges.assign(ranges, ranges + count);
    getState().parameters = parameters;
  };
}
