//===- PackedWeights.h - An initializer's results, from a file --*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_PACKEDWEIGHTS_H
#define GRAFT_LIB_RUNTIME_PACKEDWEIGHTS_H

#include "Files/Safetensors.h"
#include "Program.h"

namespace graft::runtime {

/// The key of the tensor that says which program the weights were packed by.
inline constexpr const char *kProgramKey = "graft:program";

/// Gives each buffer that the initializer reads or writes a name. Within a
/// file, two that have the same name have the same contents.
std::vector<std::string> nameConstants(const Plan &entry);

/// A result of an initializer that calls read.
struct PackedConstant {
  const Plan *entry;
  size_t step;
  std::string name;
};
/// Lists each of a file's once, by its key in saved weights.
std::map<std::string, PackedConstant> listConstants(const ProgramFile &file);

/// What `save_weights` stored in place of the inputs that only an initializer
/// reads.
class PackedWeights {
public:
  /// Refuses what any other program or build has saved.
  PackedWeights(const ProgramFile &file, const Checkpoint &checkpoint);

  /// The weights that the frozen inputs of a call refer to, or null.
  static const PackedWeights *find(const Plan &entry, const GraftCall &call);
  /// Refuses a constant that has another type or shape than `wanted`.
  const Array &get(const std::string &name, const GraftTensor &wanted) const;

private:
  /// By the constants' names, their keys and values.
  std::map<std::string, std::pair<std::string, Array>> constants;
};

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_PACKEDWEIGHTS_H
