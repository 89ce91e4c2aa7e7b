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
  loadForeignCubin(bytes, "");
  loadForeignCubin(bytes, "// Some PTX.");
}
