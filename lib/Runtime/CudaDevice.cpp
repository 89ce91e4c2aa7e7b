//===- CudaDevice.cpp - Runs kernels through the CUDA driver API ----------===//

#include "CpuFeatures.h"
#include "Device.h"
#include "Error.h"
#include "Installation.h"

#include <atomic>
#include <cstdlib>
#include <dlfcn.h>
#include <optional>
#include <utility>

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
      reinterpret_cast<decltype(driver.member)>(dlsym(library, #symbol));      \
  if (!driver.member)                                                          \
    fail(GRAFT_ERROR_DEVICE, "the NVIDIA driver is too old: it lacks ",        \
         #symbol);
  GRAFT_CUDA_DRIVER(GRAFT_LOAD)
#undef GRAFT_LOAD
  return driver;
}

/// The simulator's library lies beside this one.
static cuda::Driver loadSimulator() {
  std::string path = getLibraryFolder() / "libGraftSimulator.so";
  void *library = dlopen(path.c_str(), RTLD_NOW);
  void *entry = library ? dlsym(library, cuda::kSimulatorEntry) : nullptr;
  if (!entry)
    fail(GRAFT_ERROR_DEVICE, "cannot load the CUDA simulator: ", dlerror());
  cuda::Driver driver;
  reinterpret_cast<void (*)(cuda::Driver *)>(entry)(&driver);
  return driver;
}

static Queue identify(cuda::Stream stream) {
  static std::atomic<uint64_t> threads = 0;
  thread_local uint64_t thread = ++threads;
  bool isOwn = reinterpret_cast<uintptr_t>(stream) == cuda::kStreamPerThread;
  return {stream, isOwn ? thread : 0};
}

namespace {
/// Makes a context current. It also lets this thread allocate and wait while
/// some thread captures, which would otherwise fail and spoil that capture.
class ContextScope {
public:
  ContextScope(const cuda::Driver &driver, cuda::Context context)
      : result(driver.pushContext(context)), driver(driver) {
    driver.exchangeCaptureMode(&mode);
  }
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;
  ~ContextScope() {
    driver.exchangeCaptureMode(&mode);
    if (cuda::Context popped = nullptr; result == cuda::kSuccess)
      driver.popContext(&popped);
  }

  const cuda::Result result;

private:
  const cuda::Driver &driver;
  int mode = cuda::kCaptureRelaxed;
};

class CudaDevice : public Device {
public:
  CudaDevice(const cuda::Driver &driver, const GraftCall &call)
      : driver(driver),
        allocator(call.allocator ? *call.allocator : GraftAllocator{}) {}
  CudaDevice(const CudaDevice &) = delete;
  CudaDevice &operator=(const CudaDevice &) = delete;
  ~CudaDevice() override;

  void open(int32_t ordinal);
  void load(const Plan &program);

  int32_t getTensorDevice() const override {
    return driver.confineLaunch ? GRAFT_HOST : ordinal;
  }
  size_t getAlignment() const override { return 16; }
  MemoryKind getMemoryKind() const override {
    return {driver.confineLaunch ? artifact::Target::CudaSimulator
                                 : artifact::Target::Cuda,
            ordinal, allocator.allocate, allocator.release, allocator.user};
  }
  Queue getQueue() const override { return queue; }
  bool isCaptured() const override { return isCapturing; }
  void enter(const GraftCall &call) override;
  void leave() noexcept override;
  Allocation allocate(size_t bytes) override;
  Allocation allocateVisible(size_t bytes) override;
  void launch(KernelCall &call) override;
  void flush() override { followsKernel = false; }
  void wait() override;
  void waitForCalls() noexcept override {
    release([] {});
  }
  void read(void *to, void *from, size_t bytes) override {
    download(to, from, bytes);
  }
  bool canReplay() const override { return !isCapturing; }
  Allocation record(const std::function<void(void *)> &work) override;
  void replay(const Allocation &recording) override;
  void copy(void *to, void *from, size_t bytes) override;
  void clear(void *data, size_t bytes) override {
    followsKernel = false;
    check(driver.fill(data, 0, bytes, stream), "clear memory");
  }
  void upload(void *to, const void *from, size_t bytes) override {
    check(driver.copyFromHost(to, from, bytes, stream), "copy to the GPU");
    wait();
  }
  void download(void *to, void *from, size_t bytes) override {
    check(driver.copyToHost(to, from, bytes, stream), "copy from the GPU");
    wait();
  }

private:
  void check(cuda::Result result, std::string_view action) const;
  /// Releases something, on any thread, once the calls that have returned are
  /// done if it `waits`. A failure here has nobody left to hear of it.
  template <typename Action>
  void release(Action action, bool waits = true) noexcept;

  cuda::Driver driver;
  GraftAllocator allocator;
  int32_t ordinal = 0;
  int device = 0;
  cuda::Context context = nullptr;
  cuda::Module module = nullptr;
  std::vector<cuda::Function> kernels;
  std::vector<std::string> kernelNames;
  /// Set during a call.
  std::optional<ContextScope> scope;
  cuda::Stream stream = nullptr;
  /// That of the last call which was not captured, and where its work ends. The
  /// stream itself may be gone by the time that this is needed.
  Queue queue;
  cuda::Event finished = nullptr;
  /// The caller's stream may be the default one, which cannot be captured.
  cuda::Stream recordingStream = nullptr;
  bool isCapturing = false;
  /// A kernel reads the program's weights before it waits, so it may overlap
  /// only another kernel of the same call. Other work might write them.
  bool mayOverlap = false, followsKernel = false;
  std::vector<void *> parameters;
};
} // namespace

void CudaDevice::check(cuda::Result result, std::string_view action) const {
  if (result == cuda::kSuccess)
    return;
  const char *text = nullptr;
  driver.getErrorString(result, &text);
  fail(result == cuda::kOutOfMemory ? GRAFT_ERROR_MEMORY : GRAFT_ERROR_DEVICE,
       "cannot ", action, ": ", text ? text : "unknown", " (CUDA error ",
       result, ")");
}

template <typename Action>
void CudaDevice::release(Action action, bool waits) noexcept {
  ContextScope current(driver, context);
  if (current.result != cuda::kSuccess)
    return;
  if (waits && finished)
    driver.synchronizeEvent(finished);
  action();
}

void CudaDevice::open(int32_t wanted) {
  ordinal = std::max(wanted, 0);
  check(driver.init(0), "find an NVIDIA GPU, which this CUDA program needs");
  check(driver.getDevice(&device, ordinal),
        "use GPU " + std::to_string(ordinal));
  check(driver.retainContext(&context, device), "open the GPU");
  ContextScope current(driver, context);
  check(current.result, "use the GPU");
  check(driver.createEvent(&finished, cuda::kEventDisableTiming),
        "create an event");
  int version = 0;
  check(driver.getVersion(&version), "learn the driver's version");
  const char *setting = std::getenv("GRAFT_CUDA_OVERLAP");
  mayOverlap = version >= cuda::kFirstToOverlapInGraphs &&
               !(setting && std::string_view(setting) == "0");
}

void CudaDevice::load(const Plan &program) {
  ContextScope current(driver, context);
  check(current.result, "use the GPU");
  cuda::Result result = driver.loadModule(&module, program.code.data());
  // Drivers differ in how they refuse a cubin for another GPU, or a newer one.
  if (result != cuda::kSuccess && !program.ptx.empty())
    result = driver.loadModule(&module, program.ptx.c_str());
  kernelNames = program.kernels;
  for (const std::string &name : kernelNames)
    if (result == cuda::kSuccess)
      result =
          driver.getFunction(&kernels.emplace_back(), module, name.c_str());
  std::vector<uint32_t> shared(kernels.size(), cuda::kDefaultSharedBytes);
  for (const auto *steps : {&program.initializer, &program.steps}) {
    for (const auto &step : *steps) {
      const artifact::LaunchT *launch = step->action.AsLaunch();
      if (result != cuda::kSuccess || !launch ||
          launch->shared <= shared[launch->kernel])
        continue;
      shared[launch->kernel] = launch->shared;
      result = driver.setFunctionAttribute(kernels[launch->kernel],
                                           cuda::kMaxDynamicSharedBytes,
                                           static_cast<int>(launch->shared));
    }
  }
  check(result, "load kernels compiled for " + program.arch + " on this GPU");
}

CudaDevice::~CudaDevice() {
  if (recordingStream)
    release([&] { driver.destroyStream(recordingStream); });
  if (module)
    release([&] { driver.unloadModule(module); });
  if (finished)
    release([&] { driver.destroyEvent(finished); });
  if (context)
    driver.releaseContext(device);
}

void CudaDevice::enter(const GraftCall &call) {
  stream = static_cast<cuda::Stream>(call.stream);
  int status = 0;
  cuda::Result result = scope.emplace(driver, context).result;
  if (result == cuda::kSuccess)
    result = driver.isCapturing(stream, &status);
  // The state may still be in use by a call on another stream. Whoever captures
  // has waited for that, and a capture cannot depend on outside work.
  if (result == cuda::kSuccess && !status && identify(stream) != queue)
    result = driver.followEvent(stream, finished, 0);
  if (result != cuda::kSuccess)
    scope.reset();
  check(result, "use the stream");
  isCapturing = status != 0;
  followsKernel = false;
  if (!isCapturing)
    queue = identify(stream);
}

void CudaDevice::leave() noexcept {
  if (!std::exchange(isCapturing, false))
    driver.recordEvent(finished, stream);
  scope.reset();
}

Allocation CudaDevice::allocate(size_t bytes) {
  bytes = std::max<size_t>(bytes, 1);
  void *memory = nullptr;
  if (!allocator.allocate) {
    check(driver.allocate(&memory, bytes),
          "allocate " + std::to_string(bytes) + " bytes on the GPU");
    return {memory,
            [this](void *owned) { release([&] { driver.free(owned); }); }};
  }
  memory = allocator.allocate(allocator.user, bytes);
  if (!memory)
    fail(GRAFT_ERROR_MEMORY, "the caller's allocator gave no ", bytes,
         " bytes");
  return {memory, [this](void *owned) {
            release([&] { allocator.release(allocator.user, owned); });
          }};
}

Allocation CudaDevice::allocateVisible(size_t bytes) {
  // With unified addressing, the GPU uses the host's pointer as it is.
  void *memory = nullptr;
  check(driver.allocateHost(&memory, std::max<size_t>(bytes, 1),
                            cuda::kHostAllocDeviceMap),
        "allocate pinned memory");
  return {memory,
          [this](void *owned) { release([&] { driver.freeHost(owned); }); }};
}

void CudaDevice::launch(KernelCall &call) {
  if (call.tasks > INT32_MAX)
    fail(GRAFT_ERROR_ARGUMENT, "the kernel ", kernelNames[call.kernel],
         " would need ", call.tasks, " blocks, more than CUDA allows");
  parameters.clear();
  for (int64_t &parameter : call.parameters)
    parameters.push_back(&parameter);
  if (driver.confineLaunch)
    driver.confineLaunch(call.ranges.data(), call.ranges.size(),
                         parameters.size());
  cuda::LaunchAttribute early{cuda::kProgrammaticSerialization, {1}};
  bool overlaps =
      std::exchange(followsKernel, true) && mayOverlap && call.overlaps;
  cuda::LaunchConfig config{{static_cast<unsigned>(call.tasks), 1, 1},
                            {call.blockThreads, 1, 1},
                            call.sharedBytes,
                            stream,
                            &early,
                            overlaps};
  cuda::Result result =
      driver.launch(&config, kernels[call.kernel], parameters.data(), nullptr);
  if (result != cuda::kSuccess)
    check(result, "run the kernel " + kernelNames[call.kernel]);
}

void CudaDevice::wait() {
  followsKernel = false;
  ContextScope current(driver, context);
  check(current.result, "use the GPU");
  check(scope ? driver.synchronizeStream(stream)
              : driver.synchronizeEvent(finished),
        "finish the work on the GPU");
}

Allocation CudaDevice::record(const std::function<void(void *)> &work) {
  if (!recordingStream)
    check(driver.createStream(&recordingStream, cuda::kStreamNonBlocking),
          "create a stream");
  check(driver.beginCapture(recordingStream, cuda::kCaptureThreadLocal),
        "start recording a graph");
  cuda::Stream own = std::exchange(stream, recordingStream);
  followsKernel = false;
  std::exception_ptr failure;
  try {
    work(recordingStream);
  } catch (...) {
    failure = std::current_exception();
  }
  stream = own;
  followsKernel = false;
  cuda::Graph graph = nullptr;
  cuda::GraphExec executable = nullptr;
  cuda::Result result = driver.endCapture(recordingStream, &graph);
  if (result == cuda::kSuccess && !failure)
    result = driver.instantiateGraph(&executable, graph, 0);
  // The driver keeps a graph for as long as a launch of it is running.
  Allocation recording{executable, [this](void *owned) {
                         release(
                             [&] {
                               driver.destroyGraphExec(
                                   static_cast<cuda::GraphExec>(owned));
                             },
                             /*waits=*/false);
                       }};
  if (graph)
    check(driver.destroyGraph(graph), "release a graph");
  if (failure)
    std::rethrow_exception(failure);
  check(result, "record a graph");
  return recording;
}

void CudaDevice::replay(const Allocation &recording) {
  followsKernel = false;
  check(
      driver.launchGraph(static_cast<cuda::GraphExec>(recording.get()), stream),
      "run a graph");
}

void CudaDevice::copy(void *to, void *from, size_t bytes) {
  followsKernel = false;
  if (bytes)
    check(driver.copy(to, from, bytes, stream), "copy a tensor");
}

static std::unique_ptr<CudaDevice> connect(const Plan &program, int32_t ordinal,
                                           const GraftCall &call) {
  if (call.allocator && !(call.allocator->allocate && call.allocator->release))
    fail(GRAFT_ERROR_ARGUMENT, "an allocator needs both of its functions");
  auto device = std::make_unique<CudaDevice>(
      program.target == artifact::Target::Cuda ? loadDriver() : loadSimulator(),
      call);
  device->open(ordinal);
  return device;
}

std::unique_ptr<Device> runtime::openCudaDevice(const Plan &program,
                                                int32_t ordinal) {
  return connect(program, ordinal, {});
}

std::unique_ptr<Device> runtime::createCudaDevice(const Plan &program,
                                                  int32_t ordinal,
                                                  const GraftCall &call) {
  if (program.target == artifact::Target::CudaSimulator)
    checkProcessor(program);
  std::unique_ptr<CudaDevice> device = connect(program, ordinal, call);
  device->load(program);
  return device;
}
