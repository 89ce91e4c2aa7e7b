//===- Replayer.cpp - Runs stretches of steps as CUDA graphs --------------===//

#include "Replayer.h"
#include "Error.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

using namespace graft::artifact;
using namespace graft::runtime;

static constexpr size_t kMaxRecordings = 16;
/// Launching a graph costs about as much as this many kernels or copies.
static constexpr size_t kGraphCost = 2;
/// The bytes that can be copied in the time that a graph saves on one launch.
static constexpr size_t kBytesPerLaunch = size_t{1} << 20;
/// So three moves in quick succession unsettle an input, and some dozens of
/// calls without one settle it again.
static constexpr unsigned kUnrestOfMove = 8, kRestless = 16, kMaxUnrest = 64;

void Replayer::addSegment(size_t begin, size_t end) {
  Segment segment;
  segment.end = end;
  std::map<uint32_t, bool> written;
  std::vector<bool> needed(program.nodes.size());
  std::set<int64_t> passed;
  auto need = [&](const std::vector<uint32_t> &nodes) {
    for (uint32_t node : nodes)
      needed[node] = true;
  };
  auto use = [&](const std::vector<uint32_t> &buffers, bool writes) {
    for (uint32_t buffer : buffers) {
      written[buffer] |= writes;
      need(program.buffers[buffer]->sizes);
      need(program.buffers[buffer]->strides);
    }
  };
  for (size_t number = begin; number < end; ++number) {
    const StepT &step = *program.steps[number];
    segment.launches += !isJoined(step);
    if (const LaunchT *launch = step.action.AsLaunch()) {
      use(launch->buffers, false);
      use({launch->buffers.end() - launch->outputs, launch->buffers.end()},
          true);
      need({launch->tasks, launch->work});
      passed.insert(launch->symbols.begin(), launch->symbols.end());
    } else {
      use(step.action.AsCall()->inputs, false);
      use(step.action.AsCall()->outputs, true);
      need(step.action.AsCall()->sizes);
    }
  }
  if (segment.launches <= kGraphCost)
    return;
  for (size_t number = needed.size(); number-- > 0;) {
    const Node &node = program.nodes[number];
    if (needed[number] && node.op() == Operator::Symbol)
      passed.insert(node.lhs());
    else if (needed[number] && node.op() != Operator::Constant)
      needed[node.lhs()] = needed[node.rhs()] = true;
  }
  segment.symbols.assign(passed.begin(), passed.end());
  for (auto [buffer, isWritten] : written)
    segment.uses.push_back({buffer, isWritten});
  segments.emplace(begin, std::move(segment));
}

void Replayer::findSegments(
    const std::function<bool(const StepT &)> &isRecordable) {
  mobility.resize(program.buffers.size());
  for (const auto &input : program.inputs)
    mobility[input->buffer].stays = input->frozen || input->stays;
  auto bindsSizes = [&](uint32_t buffer) {
    return !program.buffers[buffer]->bindings.empty();
  };
  std::set<size_t> borders{program.steps.size()};
  size_t begin = 0;
  for (size_t number = 0; number <= program.steps.size(); ++number) {
    if (borders.count(number))
      addSegment(std::exchange(begin, number), number);
    if (number == program.steps.size())
      break;
    const StepT &step = *program.steps[number];
    const CallT *call = step.action.AsCall();
    if (step.action.AsLaunch() ||
        (call && isRecordable(step) &&
         std::none_of(call->outputs.begin(), call->outputs.end(), bindsSizes)))
      continue;
    addSegment(std::exchange(begin, number + 1), number);
    if (auto ends = findEndsOfParts(program, number))
      borders.insert(ends->begin(), ends->end());
  }
}

void Replayer::noteAddresses() {
  if (segments.empty())
    return;
  for (const auto &input : program.inputs) {
    if (!input->stays || input->frozen)
      continue;
    Mobility &own = mobility[input->buffer];
    void *address = frame.buffers[input->buffer].data;
    if (own.address && own.address != address)
      own.unrest = std::min(own.unrest + kUnrestOfMove, kMaxUnrest);
    else if (own.unrest)
      --own.unrest;
    own.address = address;
    own.stays = own.stays ? own.unrest <= kRestless : !own.unrest;
  }
}

Replayer::Recording *Replayer::findRecording(Segment &segment) {
  sizes.clear();
  for (uint32_t symbol : segment.symbols)
    sizes.push_back(frame.getSymbol(symbol));
  std::list<Recording> &all = segment.recordings;
  auto found = std::find_if(all.begin(), all.end(), [&](const Recording &each) {
    return each.sizes == sizes;
  });
  if (found != all.end()) {
    all.splice(all.begin(), all, found);
    return &*found;
  }
  all.emplace_front().sizes = sizes;
  if (all.size() > kMaxRecordings)
    all.pop_back();
  return nullptr;
}

bool Replayer::chooseStaged(const Segment &segment) {
  staged.clear();
  size_t copies = 0, bytes = 0;
  for (const Use &use : segment.uses) {
    if (mobility[use.buffer].stays &&
        program.buffers[use.buffer]->storage != Storage::Output)
      continue;
    const BufferView &view = frame.buffers[use.buffer];
    staged.push_back({use, view.data, view.placed});
    size_t count = view.placed && use.isWritten ? 2 : 1;
    copies += count;
    bytes += count * view.bytes;
  }
  return copies + kGraphCost <= segment.launches &&
         bytes <= segment.launches * kBytesPerLaunch;
}

/// Moves the staged buffers, and records unless every address is as it was.
bool Replayer::prepare(size_t begin, const Segment &segment,
                       Recording &recording, const GraftCall &call) {
  size_t bytes = 0;
  for (const Staged &each : staged)
    bytes += alignBuffer(frame.buffers[each.use.buffer].bytes);
  auto *next = static_cast<char *>(staging.reserve(device, bytes));
  for (const Staged &each : staged) {
    BufferView &view = frame.buffers[each.use.buffer];
    view.data = std::exchange(next, next + alignBuffer(view.bytes));
    view.placed = true;
  }
  std::array<void *, 2> workspaces = host.getWorkspaces();
  addresses.assign(workspaces.begin(), workspaces.end());
  for (const Use &use : segment.uses)
    addresses.push_back(host.place(use.buffer, call).data);
  if (recording.graph && recording.addresses == addresses)
    return true;
  recording.addresses = addresses;
  recording.graph.reset();
  try {
    recording.graph = device.record([&](void *stream) {
      GraftCall recorded = call;
      recorded.stream = stream;
      host.runDirectly(begin, segment.end, recorded);
    });
  } catch (const Error &) {
    // Nothing has run. A fault of the steps themselves shows when they do.
    recording.hasFailed = true;
  }
  return !recording.hasFailed;
}

size_t Replayer::run(size_t step, const GraftCall &call) {
  auto found = segments.empty() ? segments.end() : segments.find(step);
  if (found == segments.end() || !device.canReplay())
    return step;
  Segment &segment = found->second;
  Recording *recording = findRecording(segment);
  if (!recording || recording->hasFailed || !chooseStaged(segment))
    return step;

  bool isReady = prepare(step, segment, *recording, call);
  for (Staged &each : staged) {
    BufferView &view = frame.buffers[each.use.buffer];
    if (isReady && each.isPlaced)
      device.copy(view.data, each.other, view.bytes);
    std::swap(view.data, each.other);
    view.placed = each.isPlaced;
  }
  if (!isReady)
    return step;
  device.replay(recording->graph);
  // The caller allocates results while the GPU is at work.
  for (const Staged &each : staged) {
    if (each.use.isWritten) {
      const BufferView &view = host.place(each.use.buffer, call);
      device.copy(view.data, each.other, view.bytes);
    }
  }
  return segment.end;
}
