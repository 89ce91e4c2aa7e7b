//===- Program.h - Reads a .graft file --------------------------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_PROGRAM_H
#define GRAFT_LIB_RUNTIME_PROGRAM_H

#include "Turn.h"
#include "graft/Artifact/Schema_generated.h"

#include <array>
#include <map>
#include <memory>
#include <optional>

namespace graft::runtime {

using Plan = artifact::ProgramT;

/// The first entry point, with what is known of the whole file.
struct ProgramFile : Plan {
  std::vector<const Plan *> getEntries() const;

  uint64_t checksum = 0;
  /// Filled inputs that a caller has asked to see whole, and their lock.
  mutable std::map<const artifact::InputT *, std::shared_ptr<const void>>
      expanded;
  mutable Turn turn;
};

/// Those that a step takes: all of a launch's, and what any other step reads.
std::vector<uint32_t> getBuffers(const artifact::StepT &step);

inline bool isJoined(const artifact::StepT &step) {
  return step.action.AsLaunch() && step.action.AsLaunch()->joined;
}

/// The `GraftDType` that an input must have.
inline int32_t getInputType(const Plan &entry, size_t input) {
  return static_cast<int32_t>(
      entry.buffers[entry.inputs[input]->buffer]->dtype);
}

inline const char *getTargetName(const Plan &program) {
  static const char *const names[] = {"cpu", "cuda", "cuda-sim"};
  return names[static_cast<size_t>(program.target)];
}

/// Every number in the result names something that exists.
std::shared_ptr<const ProgramFile> readProgram(const uint8_t *bytes,
                                               size_t size);

/// The delegate that only Python supplies.
inline constexpr const char *kPyTorchDelegate = "pytorch";
[[noreturn]] void refusePyTorchRegion(const artifact::StepT &step);

/// For a branch or a loop: the step after its true arm or its test, and the one
/// after its false arm or its body.
std::optional<std::array<size_t, 2>> findEndsOfParts(const Plan &program,
                                                     size_t step);

/// Which buffers the steps of a call use.
std::vector<bool> findBuffersOfCalls(const Plan &program);

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_PROGRAM_H
