//===- Frame.cpp - The sizes and addresses of one call --------------------===//

#include "Frame.h"
#include "Error.h"
#include "Types.h"

#include <algorithm>
#include <utility>

using namespace graft::artifact;
using namespace graft::runtime;

static std::string nameDevice(int32_t device) {
  return device == GRAFT_HOST ? "the CPU" : "cuda:" + std::to_string(device);
}

static int64_t getStride(const GraftTensor &tensor, size_t dim) {
  if (tensor.strides)
    return tensor.strides[dim];
  uint64_t stride = 1;
  for (size_t inner = dim + 1; inner < static_cast<size_t>(tensor.rank);
       ++inner)
    stride *= tensor.sizes[inner];
  return static_cast<int64_t>(stride);
}

static int64_t apply(Operator op, int64_t lhs, int64_t rhs) {
  if (op == Operator::Min || op == Operator::Max)
    return op == Operator::Min ? std::min(lhs, rhs) : std::max(lhs, rhs);
  if (op == Operator::FloorDiv || op == Operator::Mod) {
    // Only the size of an empty tensor is ever divided by zero.
    if (rhs <= 0)
      return 0;
    int64_t remainder = lhs % rhs;
    return op == Operator::Mod ? remainder + (remainder < 0 ? rhs : 0)
                               : lhs / rhs - (remainder < 0);
  }
  int64_t result = 0;
  if (op == Operator::Add ? __builtin_add_overflow(lhs, rhs, &result)
                          : __builtin_mul_overflow(lhs, rhs, &result))
    fail(GRAFT_ERROR_ARGUMENT, "a size does not fit in 64 bits");
  return result;
}

Frame::Frame(const Plan &program)
    : buffers(program.buffers.size()), usedByCalls(findBuffersOfCalls(program)),
      program(program), symbols(program.symbols.size()),
      values(program.nodes.size()) {}

bool Frame::isAbsent(const InputT &input, const GraftTensor &tensor) const {
  return input.frozen && !usedByCalls[input.buffer] &&
         (!tensor.data || tensor.device == GRAFT_PACKED);
}

void Frame::evaluateNode(size_t number) {
  const Node &node = program.nodes[number];
  if (node.op() == Operator::Constant)
    values[number] = node.lhs();
  else if (node.op() == Operator::Symbol)
    values[number] = symbols[node.lhs()];
  else
    values[number] = apply(node.op(), values[node.lhs()], values[node.rhs()]);
}

void Frame::evaluateBuffer(size_t number) {
  const BufferT &buffer = *program.buffers[number];
  BufferView &view = buffers[number];
  view.sizes.clear();
  view.strides.clear();
  int64_t span = 1;
  for (size_t dim = 0; dim < buffer.sizes.size(); ++dim) {
    int64_t size = view.sizes.emplace_back(values[buffer.sizes[dim]]);
    int64_t stride = view.strides.emplace_back(values[buffer.strides[dim]]);
    span = size <= 0 || !span ? 0
                              : apply(Operator::Add, span,
                                      apply(Operator::Mul, size - 1, stride));
  }
  view.bytes = apply(Operator::Mul, span,
                     static_cast<int64_t>(
                         getElementBytes(static_cast<int32_t>(buffer.dtype))));
}

void Frame::evaluate() {
  if (generation && symbols == evaluatedSymbols)
    return;
  // Should this fail midway, the next call must not take it for done.
  evaluatedSymbols.clear();
  for (size_t number = 0; number < values.size(); ++number)
    evaluateNode(number);
  for (size_t number = 0; number < buffers.size(); ++number)
    evaluateBuffer(number);
  evaluatedSymbols = symbols;
  ++generation;
}

const Frame::Dependents &Frame::findDependents(uint32_t symbol) {
  auto [entry, isNew] = dependents.try_emplace(symbol);
  if (!isNew)
    return entry->second;
  std::vector<bool> depends(values.size());
  for (size_t number = 0; number < values.size(); ++number) {
    const Node &node = program.nodes[number];
    depends[number] = node.op() == Operator::Symbol
                          ? node.lhs() == symbol
                          : node.op() != Operator::Constant &&
                                (depends[node.lhs()] || depends[node.rhs()]);
    if (depends[number])
      entry->second.nodes.push_back(number);
  }
  auto anyDepends = [&](const std::vector<uint32_t> &nodes) {
    return std::any_of(nodes.begin(), nodes.end(),
                       [&](uint32_t node) { return depends[node]; });
  };
  for (size_t number = 0; number < buffers.size(); ++number)
    if (anyDepends(program.buffers[number]->sizes) ||
        anyDepends(program.buffers[number]->strides))
      entry->second.buffers.push_back(number);
  return entry->second;
}

void Frame::bindLate(uint32_t symbol, int64_t value) {
  const Dependents &found = findDependents(symbol);
  int64_t before = std::exchange(symbols[symbol], value);
  try {
    for (size_t number : found.nodes)
      evaluateNode(number);
    for (size_t number : found.buffers)
      evaluateBuffer(number);
  } catch (const Error &) {
    // The next call starts by evaluating every size, with the symbols as they
    // are.
    symbols[symbol] = before;
    evaluatedSymbols.clear();
    throw;
  }
  evaluatedSymbols[symbol] = value;
}

void Frame::bindSymbols(const BufferT &buffer, const GraftTensor &tensor,
                        const std::string &label) {
  for (const Binding &binding : buffer.bindings) {
    bool ofStride = binding.source() == Source::Stride;
    int64_t given = ofStride ? getStride(tensor, binding.dim())
                             : tensor.sizes[binding.dim()];
    int64_t value =
        apply(Operator::Add, given, -binding.offset()) / binding.scale();
    const SymbolT &range = *program.symbols[binding.symbol()];
    if (value < range.min || value > range.max) {
      bool low = value < range.min;
      fail(GRAFT_ERROR_ARGUMENT, label, " has ", ofStride ? "stride " : "size ",
           given, " in dimension ", binding.dim(),
           ", but the program was compiled for at ", low ? "least " : "most ",
           (low ? range.min : range.max) * binding.scale() + binding.offset());
    }
    symbols[binding.symbol()] = value;
  }
}

void Frame::checkShape(const InputT &input, const GraftTensor &tensor) const {
  const std::vector<int64_t> &sizes = buffers[input.buffer].sizes;
  if (std::equal(sizes.begin(), sizes.end(), tensor.sizes))
    return;
  if (input.scalar)
    fail(GRAFT_ERROR_ARGUMENT, input.label, " is ", tensor.sizes[0],
         ", but must be ", sizes[0]);
  fail(GRAFT_ERROR_ARGUMENT, input.label, " has shape ",
       formatList(tensor.sizes, sizes.size()), ", but must have ",
       formatList(sizes.data(), sizes.size()));
}

void Frame::checkLayout(const InputT &input, const GraftTensor &tensor,
                        size_t alignment) const {
  const BufferView &view = buffers[input.buffer];
  if (!view.bytes)
    return;
  if (!tensor.data)
    fail(GRAFT_ERROR_ARGUMENT, input.label, " has no data");
  for (size_t dim = 0; dim < view.sizes.size(); ++dim)
    if (view.sizes[dim] != 1 && getStride(tensor, dim) != view.strides[dim])
      fail(GRAFT_ERROR_LAYOUT, input.label, " must have strides ",
           formatList(view.strides.data(), view.strides.size()));
  if (reinterpret_cast<uintptr_t>(tensor.data) % alignment)
    fail(GRAFT_ERROR_LAYOUT, input.label, " must be aligned to ", alignment,
         " bytes");
}

/// It is judged on the tensors as they are given, since a caller that copies
/// one to mend its layout would hide the overlap.
void Frame::checkOverlap(const GraftCall &call) const {
  struct Extent {
    uintptr_t begin, end;
    const InputT *input;
  };
  if (std::none_of(program.inputs.begin(), program.inputs.end(),
                   [](const auto &input) { return input->written; }))
    return;
  std::vector<Extent> extents;
  for (size_t position = 0; position < call.numInputs; ++position) {
    const InputT &input = *program.inputs[position];
    const GraftTensor &given = call.inputs[position];
    bool isFreed =
        isAbsent(input, given) || (!usedByCalls[input.buffer] && !given.data);
    if (input.scalar || isFreed || !buffers[input.buffer].bytes)
      continue;
    GraftTensor tensor =
        input.frozen ? describe(input.buffer, GRAFT_HOST) : given;
    uint64_t span = 1;
    for (int32_t dim = 0; dim < tensor.rank; ++dim)
      span +=
          static_cast<uint64_t>(tensor.sizes[dim] - 1) * getStride(tensor, dim);
    auto begin = reinterpret_cast<uintptr_t>(tensor.data);
    extents.push_back(
        {begin, begin + span * getElementBytes(tensor.dtype), &input});
  }
  std::sort(extents.begin(), extents.end(),
            [](const Extent &a, const Extent &b) { return a.begin < b.begin; });
  for (auto first = extents.begin(); first != extents.end(); ++first)
    for (auto second = first + 1;
         second != extents.end() && second->begin < first->end; ++second)
      if (first->input->written || second->input->written)
        fail(GRAFT_ERROR_OVERLAP, first->input->label, " and ",
             second->input->label, " share memory, and the program writes ",
             (first->input->written ? first : second)->input->label);
}

static void checkKind(const InputT &input, const BufferT &buffer,
                      const GraftTensor &tensor, int32_t device) {
  size_t rank = input.scalar ? 0 : buffer.sizes.size();
  auto dtype = static_cast<int32_t>(buffer.dtype);
  if (tensor.dtype != dtype)
    fail(GRAFT_ERROR_ARGUMENT, input.label, " is ", nameDType(tensor.dtype),
         ", but must be ", nameDType(dtype));
  if (static_cast<size_t>(tensor.rank) != rank)
    fail(GRAFT_ERROR_ARGUMENT, input.label, " has ", tensor.rank,
         " dimensions, but must have ", rank);
  if (int32_t wanted = input.scalar ? GRAFT_HOST : device;
      tensor.device != wanted)
    fail(GRAFT_ERROR_ARGUMENT, input.label, " is on ",
         nameDevice(tensor.device), ", but must be on ", nameDevice(wanted));
  if ((rank && !tensor.sizes) || (input.scalar && !tensor.data))
    fail(GRAFT_ERROR_ARGUMENT, input.label, " has no sizes or no value");
}

void Frame::bindInputs(const GraftCall &call, const Device &device,
                       bool frozen) {
  if (call.numInputs != program.inputs.size() ||
      (call.numInputs && !call.inputs))
    fail(GRAFT_ERROR_ARGUMENT, "the program takes ", program.inputs.size(),
         " inputs, but was given ", call.inputs ? call.numInputs : 0);
  auto forEachInput = [&](auto visit) {
    for (size_t position = 0; position < call.numInputs; ++position)
      if (program.inputs[position]->frozen == frozen)
        visit(*program.inputs[position], call.inputs[position]);
  };
  auto asSizes = [](const InputT &input, GraftTensor tensor) {
    if (input.scalar)
      tensor.sizes = static_cast<const int64_t *>(tensor.data);
    return tensor;
  };
  forEachInput([&](const InputT &input, const GraftTensor &tensor) {
    const BufferT &buffer = *program.buffers[input.buffer];
    checkKind(input, buffer, tensor,
              isAbsent(input, tensor) ? tensor.device
                                      : device.getTensorDevice());
    bindSymbols(buffer, asSizes(input, tensor), input.label);
  });
  evaluate();
  forEachInput([&](const InputT &input, const GraftTensor &tensor) {
    checkShape(input, asSizes(input, tensor));
    buffers[input.buffer].data =
        isAbsent(input, tensor) ? nullptr : tensor.data;
    buffers[input.buffer].placed = true;
  });
  if (!frozen) {
    for (const auto &guard : program.guards)
      if (values[guard->margin] < 0)
        fail(GRAFT_ERROR_ARGUMENT, "the program was traced assuming that ",
             guard->text, ", which does not hold for these arguments");
    checkOverlap(call);
  }
  forEachInput([&](const InputT &input, const GraftTensor &tensor) {
    if (!input.scalar && !isAbsent(input, tensor))
      checkLayout(input, tensor, device.getAlignment());
  });
}

void Frame::bindResult(uint32_t buffer, const int64_t *sizes, int32_t rank) {
  const std::vector<int64_t> &planned = buffers[buffer].sizes;
  if (static_cast<size_t>(rank) == planned.size()) {
    bindSymbols(*program.buffers[buffer], {nullptr, sizes, nullptr, rank, 0, 0},
                "a delegate's result");
    evaluate();
    if (std::equal(planned.begin(), planned.end(), sizes))
      return;
  }
  fail(GRAFT_ERROR_DELEGATE, "a delegate's result has shape ",
       formatList(sizes, std::max(rank, 0)), ", but was traced with ",
       formatList(planned.data(), planned.size()));
}

GraftTensor Frame::describe(uint32_t buffer, int32_t device) const {
  const BufferView &view = buffers[buffer];
  return {view.data,
          view.sizes.data(),
          view.strides.data(),
          static_cast<int32_t>(view.sizes.size()),
          static_cast<int32_t>(program.buffers[buffer]->dtype),
          device};
}
