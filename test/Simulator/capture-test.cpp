//===- capture-test.cpp - Breaks the rules of stream capture --------------===//

#include "graft/Runtime/CudaDriver.h"

#include <cstdio>
#include <functional>

using namespace graft::cuda;

extern "C" void graftSimulatorFillDriver(Driver *driver);

int main() {
  Driver driver;
  graftSimulatorFillDriver(&driver);
  Context context = nullptr;
  Stream stream = nullptr;
  driver.retainContext(&context, 0);
  driver.pushContext(context);
  driver.createStream(&stream, kStreamNonBlocking);

  Graph graph = nullptr;
  auto capture = [&](const char *name, const std::function<Result()> &action) {
    driver.beginCapture(stream, kCaptureThreadLocal);
    Result result = action();
    std::printf("%s: %d, then %d\n", name, result,
                driver.endCapture(stream, &graph));
  };
  int from = 7, to = 0;
  capture("copy", [&] { return driver.copy(&to, &from, sizeof(to), stream); });
  GraphExec executable = nullptr;
  driver.instantiateGraph(&executable, graph, 0);
  driver.destroyGraph(graph);
  std::printf("before: %d\n", to);
  driver.launchGraph(executable, nullptr);
  std::printf("after: %d\n", to);

  void *memory = nullptr;
  capture("allocate", [&] { return driver.allocate(&memory, 4); });
  capture("wait for the stream",
          [&] { return driver.synchronizeStream(stream); });
  capture("wait for the context", [&] { return driver.synchronizeContext(); });
  capture("launch a graph",
          [&] { return driver.launchGraph(executable, stream); });
  std::printf("default stream: %d\n",
              driver.beginCapture(nullptr, kCaptureThreadLocal));
  driver.destroyGraphExec(executable);
  driver.destroyStream(stream);
}
