//===- Constants.cpp - The memory that an initializer fills ---------------===//

#include "Constants.h"
#include "Error.h"

#include <algorithm>

using namespace graft::artifact;
using namespace graft::runtime;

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

static void expectInputs(const Plan &program, const Frame &frame,
                         const std::vector<bool> &needed) {
  for (const auto &input : program.inputs)
    if (const BufferView &view = frame.buffers[input->buffer];
        input->frozen && needed[input->buffer] && view.bytes && !view.data)
      fail(GRAFT_ERROR_ARGUMENT, input->label, " has no data");
}

void Constants::compute(const Plan &program,
                        const std::shared_ptr<Device> &device, Frame &frame,
                        const Constants *sibling, const PackedWeights *saved,
                        const std::function<void(size_t)> &run) {
  if (sibling)
    kept = sibling->kept;
  std::vector<std::string> names = nameConstants(program);
  std::vector<bool> needed = frame.usedByCalls;
  std::vector<uint32_t> lasting, passing;
  std::vector<std::pair<uint32_t, const Array *>> uploads;
  std::vector<size_t> steps;
  for (size_t step = program.initializer.size(); step-- > 0;) {
    const LaunchT &launch = *program.initializer[step]->action.AsLaunch();
    uint32_t result = launch.buffers.back();
    frame.buffers[result].placed = true;
    if (auto found = kept.find(names[result]); found != kept.end()) {
      frame.buffers[result].data = found->second.get();
    } else if (needed[result] && saved) {
      const Array &array =
          saved->get(names[result], frame.describe(result, GRAFT_HOST));
      if (program.target == Target::Cpu) {
        frame.buffers[result].data = const_cast<char *>(array.data);
        kept[names[result]] = {array.owner, frame.buffers[result].data};
      } else {
        lasting.push_back(result);
        uploads.emplace_back(result, &array);
      }
    } else if (needed[result]) {
      for (uint32_t buffer : launch.buffers)
        needed[buffer] = true;
      (frame.usedByCalls[result] ? lasting : passing).push_back(result);
      steps.push_back(step);
    }
  }
  expectInputs(program, frame, needed);
  std::reverse(lasting.begin(), lasting.end());
  own = place(lasting, device, frame);
  std::shared_ptr<void> temporary = place(passing, device, frame);
  for (const auto &[buffer, array] : uploads)
    if (size_t bytes = array->getBytes())
      device->upload(frame.buffers[buffer].data, array->data, bytes);
  std::for_each(steps.rbegin(), steps.rend(), run);
  // A sibling on another stream may read the results, and inputs may be freed.
  if (!steps.empty())
    device->wait();
  for (uint32_t buffer : lasting)
    kept[names[buffer]] = {own, frame.buffers[buffer].data};
  for (uint32_t buffer : passing)
    frame.buffers[buffer].data = nullptr;
}
