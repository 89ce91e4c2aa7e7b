//===- Signature.h - A program's calling convention -------------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_SIGNATURE_H
#define GRAFT_LIB_RUNTIME_SIGNATURE_H

#include "Program.h"

#include <optional>

namespace graft::runtime {

/// docs/artifact.md says what the fields mean.
struct Signature {
  explicit Signature(const Plan &program);

  struct Argument {
    std::string kind, origin, path;
    std::vector<std::string> keys, otherKeys;
    bool persistent;
    std::optional<size_t> input;
    /// Each is a number, or an expression.
    std::vector<std::string> sizes;
    std::vector<int64_t> order;
    /// As text, the value that it must have.
    std::string constant;
    bool isSeed;
  };
  struct View {
    std::vector<size_t> sizes, strides;
    size_t offset;
  };
  struct Result {
    std::string kind;
    /// Its `output`, `position` or `reported`.
    size_t number;
    std::optional<View> view;
    std::string constant;
  };

  std::vector<Argument> arguments;
  std::vector<Result> results;
};

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_SIGNATURE_H
