//===- Weights.h - Binds a checkpoint to a program's state ------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_WEIGHTS_H
#define GRAFT_LIB_RUNTIME_WEIGHTS_H

#include "Matching.h"
#include "PackedWeights.h"
#include "Transfer.h"

namespace graft::runtime {

/// The state of one file's entry points, on their device.
class Weights {
public:
  /// With an empty `path`, only what the program embeds has a value.
  Weights(const Plan &program, int32_t ordinal, const std::string &path);

  /// Describes each input that is no argument, or reports all that do not fit
  /// and describes none. `first` is the first entry point of `entry`'s file.
  void bind(const ProgramFile &first, const Plan &entry, GraftTensor *inputs);
  /// Returns what calls write to the value that it was bound with.
  void reset();

private:
  /// Checks the checkpoint against a file, if that is new.
  void open(const ProgramFile &file);
  void add(const StateTensor &tensor, const Array &value, bool canMap);

  struct Written {
    Array placed, initial;
    std::vector<int64_t> order;
  };

  Checkpoint checkpoint;
  /// Of the file that was last bound.
  std::optional<uint64_t> checksum;
  std::vector<StateTensor> declared;
  std::optional<PackedWeights> packed;
  Transfer transfer;
  /// By path: what has memory, and the layout of what is only in `packed`.
  std::map<std::string, Array> state, absent;
  std::vector<Written> written;
};

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_WEIGHTS_H
