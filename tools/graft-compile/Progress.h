//===- Progress.h - Shows that a long compilation advances ------*- C++ -*-===//

#ifndef GRAFT_TOOLS_GRAFT_COMPILE_PROGRESS_H
#define GRAFT_TOOLS_GRAFT_COMPILE_PROGRESS_H

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"

#include <chrono>
#include <mutex>

namespace graft {

/// After the first seconds, keeps the name of the running pass on the last line
/// of the terminal.
class Progress : public mlir::PassInstrumentation {
public:
  void runBeforePass(mlir::Pass *pass, mlir::Operation *) override {
    auto seconds =
        std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - start);
    if (seconds.count() < 2 || pass->getArgument().empty())
      return;
    std::scoped_lock lock(turn);
    isShown = true;
    // The cursor goes back, so that a diagnostic writes over the line.
    llvm::errs() << "\033[K" << seconds.count() << " s: " << pass->getArgument()
                 << '\r';
  }
  Progress() = default;
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress() override { llvm::errs() << (isShown ? "\033[K" : ""); }

private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
  std::mutex turn;
  bool isShown = false;
};

} // namespace graft

#endif // GRAFT_TOOLS_GRAFT_COMPILE_PROGRESS_H
