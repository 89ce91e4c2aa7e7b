//===- Constants.cpp - The memory that an initializer fills ---------------===//

#include "Constants.h"
#include "Error.h"

#include <algorithm>

using namespace graft::artifact;
using namespace graft::runtime;

/// Gives each constant a name that is equal exactly where the contents are. One
/// that would be too long to repay the trouble is left empty.
static std::vector<std::string> nameConstants(const Plan &program) {
  constexpr size_t kMaxLength = 2048;
  std::vector<std::string> names(program.buffers.size());
  for (const auto &input : program.inputs)
    names[input->buffer] = input->label;
  for (const auto &step : program.initializer) {
    const LaunchT &launch = *step->action.AsLaunch();
    std::string name = program.kernels[launch.kernel];
    bool isNamed = true;
    for (size_t input = 0; input + 1 < launch.buffers.size(); ++input) {
      const std::string &part = names[launch.buffers[input]];
      isNamed &= !part.empty();
      name += " " + std::to_string(part.size()) + ":" + part;
    }
    if (isNamed && name.size() <= kMaxLength)
      names[launch.buffers.back()] = name;
  }
  return names;
}

/// One allocation serves them all, so that it can have large pages.
static std::shared_ptr<void> place(const std::vector<uint32_t> &buffers,
                                   const std::shared_ptr<Device> &device,
                                   Frame &frame) {
  if (buffers.empty())
    return nullptr;
  size_t total = 0;
  for (uint32_t buffer : buffers)
    if (__builtin_add_overflow(total, alignBuffer(frame.buffers[buffer].bytes),
                               &total))
      fail(GRAFT_ERROR_MEMORY, "the weights' size does not fit in 64 bits");
  std::shared_ptr<void> owner = allocateShared(device, total);
  auto *next = static_cast<char *>(owner.get());
  for (uint32_t buffer : buffers) {
    frame.buffers[buffer].data = next;
    next += alignBuffer(frame.buffers[buffer].bytes);
  }
  return owner;
}

void Constants::compute(const Plan &program,
                        const std::shared_ptr<Device> &device, Frame &frame,
                        const Constants *sibling,
                        const std::function<void(size_t)> &run) {
  if (sibling)
    kept = sibling->kept;
  std::vector<std::string> names = nameConstants(program);
  std::vector<bool> needed = frame.usedByCalls;
  std::vector<uint32_t> lasting, passing;
  std::vector<size_t> steps;
  for (size_t step = program.initializer.size(); step-- > 0;) {
    const LaunchT &launch = *program.initializer[step]->action.AsLaunch();
    uint32_t result = launch.buffers.back();
    frame.buffers[result].placed = true;
    if (auto found = kept.find(names[result]); found != kept.end()) {
      frame.buffers[result].data = found->second.get();
    } else if (needed[result]) {
      for (uint32_t buffer : launch.buffers)
        needed[buffer] = true;
      (frame.usedByCalls[result] ? lasting : passing).push_back(result);
      steps.push_back(step);
    }
  }
  std::reverse(lasting.begin(), lasting.end());
  own = place(lasting, device, frame);
  std::shared_ptr<void> temporary = place(passing, device, frame);
  std::for_each(steps.rbegin(), steps.rend(), run);
  // A sibling on another stream may read the results, and inputs may be freed.
  if (!steps.empty())
    device->wait();
  for (uint32_t buffer : lasting)
    if (!names[buffer].empty())
      kept[names[buffer]] = {own, frame.buffers[buffer].data};
  for (uint32_t buffer : passing)
    frame.buffers[buffer].data = nullptr;
}
