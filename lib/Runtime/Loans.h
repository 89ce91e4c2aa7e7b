//===- Loans.h - Gives inputs back while a call runs ------------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_LOANS_H
#define GRAFT_LIB_RUNTIME_LOANS_H

#include "Frame.h"

namespace graft::runtime {

/// A backward pass is done with each saved tensor long before it ends. If the
/// caller frees those, later gradients can have their memory.
class Loans {
public:
  using Release = void (*)(size_t input);

  Loans(const Plan &program, const Frame &frame, Release release);

  void start() { returned = counted = bytes = 0; }
  /// Whether what is dead before a step is worth an interruption of the work.
  bool areWorthReturning(size_t step);
  void giveBack();

private:
  struct Loan {
    /// No step from this one on reads it.
    size_t end;
    size_t input;
    uint32_t buffer;
  };

  const Frame &frame;
  Release release;
  /// In the order of their ends.
  std::vector<Loan> loans;
  /// Those from `returned` to `counted` are dead, and have so many bytes.
  size_t returned = 0, counted = 0, bytes = 0;
};

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_LOANS_H
