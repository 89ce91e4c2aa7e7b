//===- CudaDevice.cpp - Runs kernels through the CUDA driver API ----------===//

#include "Device.h"
#include "Error.h"

#include <dlfcn.h>
#include <optional>

using namespace graft;
using namespace graft::runtime;

static cuda::Driver loadDriver() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library)
    fail(GRAFT_ERROR_DEVICE,
         "this program was compiled for CUDA, and running it needs an NVIDIA "
         "GPU with its driver, but libcuda.so.1 was not found. Compile with "
         "target 'cpu', or 'cuda-sim' to simulate the kernels");
  cuda::Driver driver;
#define GRAFT_LOAD(member, symbol, parameters)                                 \
  driver.member =                                                              \
      reinterpret_cast<decltype(driver.member)>(dlsym(library, symbol));       \
  if (!driver.member)                                                          \
    fail(GRAFT_ERROR_DEVICE, "the NVIDIA driver is too old: it lacks ", symbol);
  GRAFT_CUDA_DRIVER(GRAFT_LOAD)
#undef GRAFT_LOAD
  return driver;
}

/// The simulator's library lies beside this one.
static cuda::Driver loadSimulator() {
  Dl_info self{};
  dladdr(reinterpret_cast<void *>(loadSimulator), &self);
  std::string path = self.dli_fname;
  path = path.substr(0, path.rfind('/') + 1) + "libGraftSimulator.so";
  void *library = dlopen(path.c_str(), RTLD_NOW);
  void *entry = library ? dlsym(library, cuda::kSimulatorEntry) : nullptr;
  if (!entry)
    fail(GRAFT_ERROR_DEVICE, "cannot load the CUDA simulator: ", dlerror());
  cuda::Driver driver;
  reinterpret_cast<void (*)(cuda::Driver *)>(entry)(&driver);
  return driver;
}

namespace {
class CudaDevice : public Device {
public:
  explicit CudaDevice(const cuda::Driver &driver) : driver(driver) {}
  CudaDevice(const CudaDevice &) = delete;
  CudaDevice &operator=(const CudaDevice &) = delete;
  ~CudaDevice() override;

  void open(int32_t ordinal);
  void load(const Plan &program);

  int32_t getTensorDevice() const override {
    return driver.confineLaunch ? GRAFT_HOST : ordinal;
  }
  size_t getAlignment() const override { return 16; }
  void enter(const GraftCall &call) override;
  void leave() noexcept override;
  Allocation allocate(size_t bytes) override;
  Allocation allocateVisible(size_t bytes) override;
  void launch(KernelCall &call) override;
  void wait() override;
  bool readFlag(void *data) override;

private:
  void check(cuda::Result result, const std::string &action) const;
  /// Waits for all work and then releases something, on any thread. A failure
  /// here has nobody left to hear of it.
  template <typename Handle>
  void release(cuda::Result (*function)(Handle), Handle handle) noexcept;

  cuda::Driver driver;
  int32_t ordinal = 0;
  int device = 0;
  cuda::Context context = nullptr;
  cuda::Module module = nullptr;
  std::vector<cuda::Function> kernels;
  std::vector<std::string> kernelNames;
  std::optional<cuda::Stream> stream;
  std::vector<void *> parameters;
};
} // namespace

void CudaDevice::check(cuda::Result result, const std::string &action) const {
  if (result == cuda::kSuccess)
    return;
  const char *text = nullptr;
  driver.getErrorString(result, &text);
  fail(result == cuda::kOutOfMemory ? GRAFT_ERROR_MEMORY : GRAFT_ERROR_DEVICE,
       "cannot ", action, ": ", text ? text : "unknown", " (CUDA error ",
       result, ")");
}

template <typename Handle>
void CudaDevice::release(cuda::Result (*function)(Handle),
                         Handle handle) noexcept {
  if (driver.pushContext(context) != cuda::kSuccess)
    return;
  driver.synchronizeContext();
  function(handle);
  leave();
}

void CudaDevice::open(int32_t wanted) {
  ordinal = std::max(wanted, 0);
  check(driver.init(0), "find an NVIDIA GPU, which this CUDA program needs");
  check(driver.getDevice(&device, ordinal),
        "use GPU " + std::to_string(ordinal));
  check(driver.retainContext(&context, device), "open the GPU");
}

void CudaDevice::load(const Plan &program) {
  check(driver.pushContext(context), "use the GPU");
  cuda::Result result = driver.loadModule(&module, program.code.data());
  if (result == cuda::kNoBinaryForGpu && !program.ptx.empty())
    result = driver.loadModule(&module, program.ptx.c_str());
  kernelNames = program.kernels;
  for (const std::string &name : kernelNames)
    if (result == cuda::kSuccess)
      result =
          driver.getFunction(&kernels.emplace_back(), module, name.c_str());
  leave();
  check(result, "load kernels compiled for " + program.arch + " on this GPU");
}

CudaDevice::~CudaDevice() {
  if (module)
    release(driver.unloadModule, module);
  if (context)
    driver.releaseContext(device);
}

void CudaDevice::enter(const GraftCall &call) {
  auto *wanted = static_cast<cuda::Stream>(call.stream);
  // The arena may still be in use by a call on another stream.
  if (stream && *stream != wanted)
    wait();
  stream = wanted;
  check(driver.pushContext(context), "use the GPU");
}

void CudaDevice::leave() noexcept {
  cuda::Context popped = nullptr;
  driver.popContext(&popped);
}

Allocation CudaDevice::allocate(size_t bytes) {
  void *memory = nullptr;
  check(driver.allocate(&memory, std::max<size_t>(bytes, 1)),
        "allocate " + std::to_string(bytes) + " bytes on the GPU");
  return {memory, [this](void *owned) { release(driver.free, owned); }};
}

Allocation CudaDevice::allocateVisible(size_t bytes) {
  // With unified addressing, the GPU uses the host's pointer as it is.
  void *memory = nullptr;
  check(driver.allocateHost(&memory, std::max<size_t>(bytes, 1),
                            cuda::kHostAllocDeviceMap),
        "allocate pinned memory");
  return {memory, [this](void *owned) { release(driver.freeHost, owned); }};
}

void CudaDevice::launch(KernelCall &call) {
  if (call.tasks > INT32_MAX)
    fail(GRAFT_ERROR_ARGUMENT, "the kernel ", kernelNames[call.kernel],
         " would need ", call.tasks, " blocks, more than CUDA allows");
  parameters.clear();
  for (int64_t &parameter : call.parameters)
    parameters.push_back(&parameter);
  if (driver.confineLaunch)
    driver.confineLaunch(call.ranges.data(), call.ranges.size());
  cuda::Result result = driver.launch(
      kernels[call.kernel], call.tasks, 1, 1, call.blockThreads, 1, 1, 0,
      stream.value_or(nullptr), parameters.data(), nullptr);
  if (result != cuda::kSuccess)
    check(result, "run the kernel " + kernelNames[call.kernel]);
}

void CudaDevice::wait() {
  check(driver.pushContext(context), "use the GPU");
  cuda::Result result = driver.synchronizeContext();
  leave();
  check(result, "finish the work on the GPU");
}

bool CudaDevice::readFlag(void *data) {
  uint8_t flag = 0;
  cuda::Stream queue = stream.value_or(nullptr);
  check(driver.copyToHost(&flag, data, 1, queue), "read a condition");
  check(driver.synchronizeStream(queue), "finish the work on the GPU");
  return flag;
}

std::unique_ptr<Device> runtime::createCudaDevice(const Plan &program,
                                                  int32_t ordinal) {
  auto device = std::make_unique<CudaDevice>(
      program.target == artifact::Target::Cuda ? loadDriver()
                                               : loadSimulator());
  device->open(ordinal);
  device->load(program);
  return device;
}
