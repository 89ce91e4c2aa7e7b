//===- streams-test.cpp - The runtime under streams and captures ----------===//

#include "Device.h"
#include "Error.h"
#include "graft/Runtime/CudaDriver.h"

#include <array>
#include <cstdio>
#include <elf.h>
#include <fstream>
#include <thread>

using namespace graft;
using namespace graft::cuda;

extern "C" void graftSimulatorFillDriver(Driver *driver);
extern "C" void graftSimulatorStartCounting();
extern "C" const char *graftSimulatorStopCounting();

static const Driver &getDriver() {
  static const Driver driver = [] {
    Driver filled;
    graftSimulatorFillDriver(&filled);
    return filled;
  }();
  return driver;
}

static void enterContext() {
  Context context = nullptr;
  getDriver().retainContext(&context, 0);
  getDriver().pushContext(context);
}

static void onAnotherThread(const std::function<void()> &action) {
  std::thread([&] {
    enterContext();
    action();
  }).join();
}

static Stream createStream() {
  Stream stream = nullptr;
  getDriver().createStream(&stream, kStreamNonBlocking);
  return stream;
}

static Stream getThreadStream() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): so does the driver's header.
  return reinterpret_cast<Stream>(kStreamPerThread);
}

/// Prints what an action of another thread gives, and then the capture.
static void duringCapture(const char *name, int mode,
                          const std::function<int()> &action) {
  Stream stream = createStream();
  Graph graph = nullptr;
  getDriver().beginCapture(stream, mode);
  onAnotherThread([&] { std::printf("%s: %d, ", name, action()); });
  std::printf("then %d\n", getDriver().endCapture(stream, &graph));
  getDriver().destroyGraph(graph);
  getDriver().destroyStream(stream);
}

static void breakRules() {
  const Driver &driver = getDriver();
  void *memory = nullptr;
  duringCapture("wait for the context", kCaptureThreadLocal,
                driver.synchronizeContext);
  duringCapture("allocate", kCaptureGlobal,
                [&] { return driver.allocate(&memory, 4); });
  driver.allocate(&memory, 4);
  int value = 0;
  for (int thread : {1, 2})
    onAnotherThread([&] {
      std::printf("write %d: %d\n", thread,
                  driver.copy(memory, &value, 4, getThreadStream()));
    });
  graftSimulatorStartCounting();
  driver.free(memory);
  std::printf("free: %s\n", graftSimulatorStopCounting());
}

namespace {
/// It takes and gives four floats.
class Caller {
public:
  explicit Caller(const GraftProgram *program) {
    call.inputs = &input;
    call.numInputs = 1;
    call.user = result.data();
    call.allocateResult = [](void *user, size_t, GraftTensor *layout) {
      layout->data = user;
      return GRAFT_OK;
    };
    status = graftInstanceCreate(program, 0, &call, nullptr, 0, &instance);
  }

  void run(Stream stream) {
    call.stream = stream;
    if (status == GRAFT_OK)
      status = graftInstanceRun(instance, &call);
  }

  int finish() {
    graftInstanceDestroy(instance);
    return status;
  }

private:
  alignas(16) std::array<float, 4> values{}, result{};
  int64_t size = 4;
  GraftTensor input{values.data(), &size,     nullptr, 1,
                    GRAFT_FLOAT32, GRAFT_HOST};
  GraftCall call{};
  GraftInstance *instance = nullptr;
  GraftStatus status;
};
} // namespace

static void keepRules(const GraftProgram *program) {
  std::array streams{createStream(), createStream()};
  auto serve = [&] {
    graftSimulatorStartCounting();
    Caller first(program), second(program);
    for (Stream stream : {streams[0], streams[0], streams[1], streams[0]}) {
      first.run(stream);
      second.run(streams[0]);
    }
    int status = first.finish() | second.finish();
    std::printf("%s ", graftSimulatorStopCounting());
    return status;
  };
  duringCapture("calls", kCaptureGlobal, serve);
  Caller shared(program);
  for (int thread = 0; thread < 3; ++thread)
    onAnotherThread([&] { shared.run(getThreadStream()); });
  std::printf("a stream to each thread: %d\n", shared.finish());
  for (Stream stream : streams)
    getDriver().destroyStream(stream);
}

/// Launches the program's first kernel, with too little order between streams.
static void raceKernels(const runtime::Plan &plan) {
  const Driver &driver = getDriver();
  const artifact::LaunchT &step = *plan.steps.front()->action.AsLaunch();
  Module module = nullptr;
  Function kernel = nullptr;
  driver.loadModule(&module, plan.code.data());
  driver.getFunction(&kernel, module, plan.kernels[step.kernel].c_str());
  constexpr size_t kBytes = 4 * sizeof(float);
  std::array<void *, 3> tensors{};
  for (void *&tensor : tensors)
    driver.allocate(&tensor, kBytes);
  auto launch = [&](Stream stream, size_t from, size_t to) {
    std::array ranges{Range{tensors[from], kBytes, false},
                      Range{tensors[to], kBytes, true}};
    std::array<void *, 2> parameters{static_cast<void *>(&tensors[from]),
                                     static_cast<void *>(&tensors[to])};
    LaunchConfig config{
        {1, 1, 1}, {step.threads, 1, 1}, step.shared, stream, nullptr, 0};
    driver.confineLaunch(ranges.data(), ranges.size(), parameters.size());
    return driver.launch(&config, kernel, parameters.data(), nullptr);
  };
  Stream first = createStream(), second = createStream();
  launch(first, 0, 1);
  std::printf("read on another stream: %d\n", launch(second, 1, 2));
  Event written = nullptr;
  driver.createEvent(&written, kEventDisableTiming);
  driver.recordEvent(written, first);
  driver.followEvent(second, written, 0);
  std::printf("read after an event: %d\n", launch(second, 1, 2));
  std::printf("overwrite what that reads: %d\n", launch(first, 0, 1));

  Graph graph = nullptr;
  driver.beginCapture(second, kCaptureThreadLocal);
  launch(second, 1, 2);
  onAnotherThread([&] {
    std::printf("wait for another stream: %d\n",
                driver.synchronizeStream(first));
    std::printf("wait for the captured one: %d, ",
                driver.synchronizeStream(second));
  });
  std::printf("then %d\n", driver.endCapture(second, &graph));
}

static void loadForeignCubin(const std::string &file, const char *ptx) {
  constexpr uint8_t kCudaAbi = 0x41;
  auto read = runtime::readProgram(
      reinterpret_cast<const uint8_t *>(file.data()), file.size());
  runtime::Plan plan;
  plan.target = read->target;
  plan.code = read->code;
  plan.code[EI_OSABI] = kCudaAbi;
  plan.ptx = ptx;
  try {
    runtime::createCudaDevice(plan, 0, {});
    std::printf("cubin: loaded\n");
  } catch (const runtime::Error &error) {
    std::printf("cubin: %s\n", error.what());
  }
}

int main(int argc, char **argv) {
  std::ifstream file(argv[argc - 1], std::ios::binary);
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  GraftProgram *program = nullptr;
  if (graftProgramLoad(bytes.data(), bytes.size(), &program) != GRAFT_OK)
    return 1;
  enterContext();
  breakRules();
  keepRules(program);
  graftProgramDestroy(program);
  raceKernels(*runtime::readProgram(
      reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size()));
  loadForeignCubin(bytes, "");
  loadForeignCubin(bytes, "// Some PTX.");
}
