//===- Program.cpp - Reads a .graft file ----------------------------------===//

#include "Program.h"
#include "Error.h"
#include "graft/Artifact/Header.h"

#include <algorithm>
#include <cstring>

using namespace graft::artifact;
using graft::runtime::fail;
using graft::runtime::ProgramFile;

static void expect(bool holds, const char *what) {
  if (!holds)
    fail(GRAFT_ERROR_ARTIFACT, "the program is malformed: ", what);
}

template <typename List>
static bool areIn(const std::vector<uint32_t> &numbers, const List &list) {
  return std::all_of(numbers.begin(), numbers.end(),
                     [&](uint32_t number) { return number < list.size(); });
}

static void checkNodes(const ProgramT &program) {
  for (size_t number = 0; number < program.nodes.size(); ++number) {
    const Node &node = program.nodes[number];
    auto lhs = static_cast<uint64_t>(node.lhs());
    auto rhs = static_cast<uint64_t>(node.rhs());
    if (node.op() == Operator::Symbol)
      expect(lhs < program.symbols.size(), "a size names no symbol");
    else if (node.op() != Operator::Constant)
      expect(node.op() <= Operator::Max && lhs < number && rhs < number,
             "a size has an unknown operator or operand");
  }
  for (const auto &guard : program.guards)
    expect(guard->margin < program.nodes.size(), "a guard names no size");
  expect(areIn(program.reported, program.nodes), "a report names no size");
}

static void checkBuffers(const ProgramT &program) {
  std::vector<bool> isInput(program.buffers.size());
  for (const auto &input : program.inputs) {
    expect(input->buffer < isInput.size() &&
               (!input->scalar ||
                program.buffers[input->buffer]->sizes.size() == 1),
           "an input names no fitting buffer");
    isInput[input->buffer] = true;
  }
  for (size_t number = 0; number < program.buffers.size(); ++number) {
    const BufferT &buffer = *program.buffers[number];
    expect(buffer.storage <= Storage::Deferred &&
               isInput[number] == (buffer.storage == Storage::Input) &&
               buffer.dtype <= DType::MAX &&
               buffer.position < program.buffers.size(),
           "a buffer has an unknown storage or type");
    expect(buffer.sizes.size() == buffer.strides.size() &&
               areIn(buffer.sizes, program.nodes) &&
               areIn(buffer.strides, program.nodes),
           "a buffer names no size");
    for (const Binding &binding : buffer.bindings)
      expect(binding.symbol() < program.symbols.size() && binding.scale() > 0 &&
                 binding.dim() < buffer.sizes.size(),
             "a binding names no symbol or dimension");
  }
}

static void checkCondition(const ProgramT &program, uint32_t buffer) {
  expect(buffer < program.buffers.size() &&
             program.buffers[buffer]->sizes.empty(),
         "a condition names no buffer of one element");
}

/// Each branch and loop must lie within the part of the one around it.
static void checkNesting(const ProgramT &program) {
  constexpr size_t kMaxDepth = 1024;
  std::vector<size_t> ends{program.steps.size()};
  for (size_t number = 0; number < program.steps.size(); ++number) {
    while (ends.back() == number)
      ends.pop_back();
    std::optional<std::array<size_t, 2>> parts =
        graft::runtime::findEndsOfParts(program, number);
    if (!parts)
      continue;
    auto [middle, end] = *parts;
    expect(end <= ends.back(), "a branch or a loop overruns its steps");
    ends.insert(ends.end(), {end, middle});
    expect(ends.size() <= 2 * kMaxDepth + 1,
           "branches and loops nest more than 1024 deep");
  }
}

static void checkStep(const ProgramT &program, const StepT &step) {
  if (const ControlT *control = step.action.AsControl())
    return checkCondition(program, control->condition);
  if (const CheckT *check = step.action.AsCheck())
    return checkCondition(program, check->condition);
  if (const GuardT *guard = step.action.AsGuard())
    return expect(guard->margin < program.nodes.size(),
                  "a guard names no size");
  if (const RepeatT *repeat = step.action.AsRepeat())
    return expect(repeat->symbol < program.symbols.size() &&
                      repeat->count < program.nodes.size(),
                  "a loop names no symbol or size");
  if (const ReadSizeT *read = step.action.AsReadSize()) {
    checkCondition(program, read->buffer);
    return expect(read->symbol < program.symbols.size() &&
                      program.buffers[read->buffer]->dtype == DType::Int64,
                  "a size is read from no int64, or for no symbol");
  }
  if (const CallT *call = step.action.AsCall()) {
    expect(areIn(call->constants, program.buffers) &&
               areIn(call->inputs, program.buffers) &&
               areIn(call->outputs, program.buffers) &&
               areIn(call->sizes, program.nodes),
           "a call names no buffer or size");
    return;
  }
  const LaunchT *launch = step.action.AsLaunch();
  expect(launch && launch->kernel < program.kernels.size() && launch->outputs &&
             launch->outputs <= launch->buffers.size() &&
             areIn(launch->buffers, program.buffers) &&
             areIn(launch->symbols, program.symbols) &&
             areIn({launch->tasks, launch->work}, program.nodes),
         "a launch names no kernel, buffer or size");
  expect(program.target != Target::Cpu ||
             !(launch->counters || launch->chained),
         "a launch on the CPU asks for what only a GPU has");
}

static void checkEntry(const ProgramT &program) {
  checkNodes(program);
  checkBuffers(program);
  checkNesting(program);
  for (const auto &step : program.initializer)
    expect(step->action.AsLaunch() && !step->action.AsLaunch()->checks &&
               step->action.AsLaunch()->outputs == 1,
           "its initializer does more than launch");
  for (const auto *list : {&program.initializer, &program.steps})
    for (const auto &step : *list)
      checkStep(program, *step);
  const LaunchT *before = nullptr;
  for (const auto &step : program.steps) {
    const LaunchT *launch = step->action.AsLaunch();
    expect(!launch || !launch->joined ||
               (before && (program.target == Target::Cpu
                               ? !before->checks && !launch->checks
                               : before->kernel == launch->kernel)),
           "a launch joins none that it could");
    before = launch;
  }
}

std::vector<const ProgramT *> ProgramFile::getEntries() const {
  std::vector<const ProgramT *> entries{this};
  for (const auto &other : others)
    entries.push_back(other.get());
  return entries;
}

std::shared_ptr<const ProgramFile>
graft::runtime::readProgram(const uint8_t *bytes, size_t size) {
  Header header{};
  if (size >= sizeof(header))
    std::memcpy(&header, bytes, sizeof(header));
  if (size == 0)
    fail(GRAFT_ERROR_ARTIFACT, "the file is empty");
  if (std::memcmp(bytes, kMagic.data(), std::min(size, kMagic.size())) != 0)
    fail(GRAFT_ERROR_ARTIFACT, "this is not a .graft file");
  if (size < sizeof(header))
    fail(GRAFT_ERROR_ARTIFACT, "the file is truncated: it ends in its header");
  if (header.version == 0)
    fail(GRAFT_ERROR_ARTIFACT, "the file is corrupted: its version is zero");
  if (header.version > kFormatVersion)
    fail(GRAFT_ERROR_ARTIFACT, "the file has format version ", header.version,
         ", but this runtime reads up to version ", kFormatVersion);
  // The copy is aligned, which the caller's bytes need not be.
  std::vector<uint8_t> plan(bytes + sizeof(header), bytes + size);
  if (header.size != plan.size())
    fail(GRAFT_ERROR_ARTIFACT, "the file is truncated or padded: its plan has ",
         plan.size(), " bytes instead of ", header.size);
  if (header.checksum != computeChecksum(plan.data(), plan.size()))
    fail(GRAFT_ERROR_ARTIFACT, "the file is corrupted: its checksum is wrong");
  expect(plan.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "it is too large");
  flatbuffers::Verifier verifier(plan.data(), plan.size());
  expect(VerifyProgramBuffer(verifier), "it does not follow the schema");

  auto program = std::make_shared<ProgramFile>();
  GetProgram(plan.data())->UnPackTo(program.get());
  program->checksum = header.checksum;
  expect(program->target <= Target::CudaSimulator, "its target is unknown");
  checkEntry(*program);
  for (const auto &other : program->others) {
    other->target = program->target;
    other->arch = program->arch;
    other->features = program->features;
    other->code = program->code;
    other->ptx = program->ptx;
    checkEntry(*other);
  }
  for (const ProgramT *entry : program->getEntries())
    for (const auto &input : entry->inputs)
      expect(input->value < static_cast<int64_t>(program->values.size()),
             "an input names no value");
  return program;
}

std::optional<std::array<size_t, 2>>
graft::runtime::findEndsOfParts(const ProgramT &program, size_t step) {
  const ActionUnion &action = program.steps[step]->action;
  size_t begin = step + 1;
  if (const ControlT *control = action.AsControl())
    return {{begin + control->first, begin + control->first + control->second}};
  if (const RepeatT *repeat = action.AsRepeat())
    return {{begin, begin + repeat->steps}};
  return std::nullopt;
}

std::vector<uint32_t> graft::runtime::getBuffers(const StepT &step) {
  if (const LaunchT *launch = step.action.AsLaunch())
    return launch->buffers;
  if (const CallT *call = step.action.AsCall()) {
    std::vector<uint32_t> buffers = call->constants;
    buffers.insert(buffers.end(), call->inputs.begin(), call->inputs.end());
    return buffers;
  }
  if (const ControlT *control = step.action.AsControl())
    return {control->condition};
  if (const CheckT *check = step.action.AsCheck())
    return {check->condition};
  if (const ReadSizeT *read = step.action.AsReadSize())
    return {read->buffer};
  return {};
}

std::vector<bool> graft::runtime::findBuffersOfCalls(const ProgramT &program) {
  std::vector<bool> used(program.buffers.size());
  for (const auto &step : program.steps)
    for (uint32_t buffer : getBuffers(*step))
      used[buffer] = true;
  return used;
}

void graft::runtime::refusePyTorchRegion(const StepT &step) {
  fail(GRAFT_ERROR_DELEGATE, "this program needs PyTorch for some operators",
       step.label.empty() ? "" : " (" + step.label + ")",
       "; load it in Python, or compile it with fallback off to see which");
}
