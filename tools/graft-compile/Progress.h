//===- Progress.h - Shows that a long compilation advances ------*- C++ -*-===//

#ifndef GRAFT_TOOLS_GRAFT_COMPILE_PROGRESS_H
#define GRAFT_TOOLS_GRAFT_COMPILE_PROGRESS_H

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace graft {

/// After the first seconds, keeps the name of the running pass on the last line
/// of the terminal. A thread counts the seconds, since tuning is one long pass.
class Progress : public mlir::PassInstrumentation {
public:
  Progress() : ticker([this] { tick(); }) {}
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress() override {
    {
      std::scoped_lock lock(turn);
      isOver = true;
    }
    ended.notify_one();
    ticker.join();
    llvm::errs() << (isShown ? "\033[K" : "");
  }

  void runBeforePass(mlir::Pass *pass, mlir::Operation *) override {
    if (pass->getArgument().empty())
      return;
    std::scoped_lock lock(turn);
    running.push_back(pass->getArgument());
    show();
  }
  void runAfterPass(mlir::Pass *pass, mlir::Operation *) override {
    std::scoped_lock lock(turn);
    if (auto *found = llvm::find(running, pass->getArgument());
        found != running.end())
      running.erase(found);
  }

private:
  using Clock = std::chrono::steady_clock;

  void tick() {
    std::unique_lock lock(turn);
    while (!ended.wait_for(lock, std::chrono::seconds(1),
                           [this] { return isOver; }))
      show();
  }

  void show() {
    auto seconds =
        std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - start);
    if (seconds.count() < 2 || running.empty())
      return;
    isShown = true;
    // The cursor goes back, so that a diagnostic writes over the line.
    llvm::errs() << "\033[K" << seconds.count() << " s: " << running.back()
                 << '\r';
  }

  Clock::time_point start = Clock::now();
  std::mutex turn;
  std::condition_variable ended;
  /// A pass may run others.
  llvm::SmallVector<llvm::StringRef> running;
  bool isShown = false, isOver = false;
  std::thread ticker;
};

} // namespace graft

#endif // GRAFT_TOOLS_GRAFT_COMPILE_PROGRESS_H
