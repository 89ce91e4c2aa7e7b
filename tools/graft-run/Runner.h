//===- Runner.h - Calls one entry point on arrays ---------------*- C++ -*-===//

#ifndef GRAFT_TOOLS_GRAFT_RUN_RUNNER_H
#define GRAFT_TOOLS_GRAFT_RUN_RUNNER_H

#include "Instance.h"
#include "Weights.h"

#include <variant>

namespace graft::runtime {

/// An array, for the argument with that path, or for the next if it is empty.
using NamedArray = std::pair<std::string, Array>;
/// A label, with a tensor, a size, or the text of any other value.
using NamedOutcome = std::pair<std::string, std::variant<Array, std::string>>;

class Runner {
public:
  /// `first` is the first entry point of the file.
  Runner(const ProgramFile &first, const std::shared_ptr<const Plan> &entry,
         Weights &weights, const std::vector<NamedArray> &given,
         int32_t threads, int64_t seed);

  /// Returns once the device has finished.
  void run();
  /// Those of the last call, on the host. Writes to arguments follow them.
  std::vector<NamedOutcome> getResults() const;

private:
  void bindArguments(const std::vector<NamedArray> &given);
  void bindSeed(int64_t seed);
  Array getTensor(const Signature::Result &rule) const;

  std::shared_ptr<const Plan> entry;
  Signature signature;
  Transfer transfer;
  std::vector<GraftTensor> inputs;
  std::map<size_t, Array> arguments, outputs;
  std::vector<int64_t> reported;
  GraftCall call{};
  std::optional<Instance> instance;
};

} // namespace graft::runtime

#endif // GRAFT_TOOLS_GRAFT_RUN_RUNNER_H
