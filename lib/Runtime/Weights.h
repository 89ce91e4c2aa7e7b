//===- Weights.h - Binds a checkpoint to a program's state ------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_WEIGHTS_H
#define GRAFT_LIB_RUNTIME_WEIGHTS_H

#include "Files/Safetensors.h"
#include "Signature.h"
#include "Transfer.h"

namespace graft::runtime {

/// The state of one file's entry points, on their device.
class Weights {
public:
  /// With an empty `path`, only what the program embeds has a value.
  Weights(const Plan &program, int32_t ordinal, const std::string &path);

  /// Describes each input that is no argument, or reports all that do not fit
  /// and describes none. `first` is the first entry point of `entry`'s file.
  void bind(const Plan &first, const Plan &entry, GraftTensor *inputs);

private:
  Checkpoint checkpoint;
  Transfer transfer;
  std::map<std::string, Array> state;
};

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_WEIGHTS_H
