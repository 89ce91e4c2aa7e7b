//===- Counts.cpp - What the simulator has been asked to do ---------------===//

#include "Counts.h"

#include <optional>
#include <sstream>

using namespace graft;

static std::optional<sim::Counts> &getState() {
  thread_local std::optional<sim::Counts> counts;
  return counts;
}

sim::Counts *sim::getCounts() {
  std::optional<Counts> &counts = getState();
  return counts ? &*counts : nullptr;
}

extern "C" __attribute__((visibility("default"))) void
graftSimulatorStartCounting() {
  getState().emplace();
}

/// Gives JSON, which lasts until the next call.
extern "C" __attribute__((visibility("default"))) const char *
graftSimulatorStopCounting() {
  sim::Counts counts = getState().value_or(sim::Counts());
  getState().reset();
  std::ostringstream json;
  json << R"({"direct_launches": )" << counts.directLaunches
       << R"(, "graph_launches": )" << counts.graphLaunches
       << R"(, "overlapping_launches": )" << counts.overlappingLaunches
       << R"(, "recordings": )" << counts.recordings << R"(, "copied_bytes": )"
       << counts.copiedBytes << R"(, "waits": )" << counts.waits
       << R"(, "library_calls": )" << counts.libraryCalls
       << R"(, "frees_in_use": )" << counts.freesInUse << R"(, "kernels": [)";
  const char *separator = "";
  for (const auto &[name, kernel] : counts.kernels) {
    json << separator << R"({"name": ")" << name << R"(", "launches": )"
         << kernel.launches << R"(, "blocks": )" << kernel.blocks
         << R"(, "bytes": )" << kernel.bytes << R"(, "sectors": )"
         << kernel.sectors << R"(, "shared_passes": )" << kernel.sharedPasses
         << R"(, "bank_conflicts": )" << kernel.bankConflicts << "}";
    separator = ", ";
  }
  thread_local std::string text;
  text = json.str() + "]}";
  return text.c_str();
}
