//===- Matching.h - Which key of a checkpoint holds what --------*- C++ -*-===//
//
// These rules serve files and Python's state dicts alike, so they see what each
// key holds but never its elements.
//
//===----------------------------------------------------------------------===//

#ifndef GRAFT_LIB_RUNTIME_MATCHING_H
#define GRAFT_LIB_RUNTIME_MATCHING_H

#include "Signature.h"

#include <functional>
#include <map>

namespace graft::runtime {

/// A weight, buffer or constant, which the entry points of a file share.
struct StateTensor {
  Signature::Argument argument;
  /// These are known only if the argument is an input.
  int32_t dtype;
  std::vector<int64_t> sizes;
  /// By any entry point.
  bool isWritten = false;
  /// Only one that does not persist may keep the value that it has.
  bool hasValue = false;
  bool isSought = true;
};

/// Takes the first entry point of a file.
std::vector<StateTensor> listState(const Plan &first);

/// What a checkpoint holds under a key.
struct Candidate {
  enum class Form { Dense, Sparse, Dataless, Dict, Other };
  Form form;
  /// The name of a tensor's element type, or of the class of anything else.
  std::string type;
  int32_t dtype;
  std::vector<int64_t> sizes;
};
using Candidates = std::map<std::string, Candidate>;

/// Tells whether two keys of one shape have the same bits in a `GraftDType`.
using SameValues =
    std::function<bool(const std::string &, const std::string &, int32_t)>;

/// Gives the key for the path of each tensor that takes a value, or reports all
/// that do not fit.
std::map<std::string, std::string>
matchWeights(const std::vector<StateTensor> &state, const Candidates &given,
             const SameValues &haveSameValues);

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_MATCHING_H
