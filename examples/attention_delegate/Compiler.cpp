//===- Compiler.cpp - Claims the ops of an attention block ----------------===//

#include "Payload.h"
#include "graft-c/DelegateCompiler.h"

#include <algorithm>
#include <map>
#include <string_view>

using namespace attention;

static const GraftQueries *queries;

static const std::map<std::string_view, Kind> &getKinds() {
  static const std::map<std::string_view, Kind> kinds = {
      {"reshape", Kind::Reshape},        {"permute", Kind::Permute},
      {"broadcast", Kind::Broadcast},    {"iota", Kind::Iota},
      {"compare.le", Kind::LessOrEqual}, {"linear", Kind::Linear},
      {"scatter", Kind::Scatter},        {"attention", Kind::Attention}};
  return kinds;
}

static bool isSupported(const GraftValue *value) {
  return value->rank <= kMaxRank &&
         (value->dtype == GRAFT_FLOAT32 || value->dtype == GRAFT_INT64 ||
          value->dtype == GRAFT_BOOL);
}

static const char *checkAttention(const GraftOp &op) {
  if (op.result->rank != 4)
    return "it needs a batch and heads";
  if (queries->findArgument(&op, "causal") ||
      queries->findArgument(&op, "logSum") || op.numOperands != 4 ||
      op.operands[3]->dtype != GRAFT_BOOL)
    return "it needs a boolean mask and nothing else";
  return nullptr;
}

static const char *claim(const GraftOp *op, const char *target) {
  if (std::string_view(target) != "cpu")
    return "it runs only on the CPU";
  auto found = getKinds().find(op->name);
  if (found == getKinds().end())
    return "it has no kernel for this op";
  if (!isSupported(op->result) ||
      !std::all_of(op->operands, op->operands + op->numOperands, isSupported))
    return "it takes float32, int64 and bool, in up to 5 dimensions";
  Kind kind = found->second;
  if (kind == Kind::LessOrEqual && op->operands[0]->dtype != GRAFT_INT64)
    return "it compares only positions";
  if (kind == Kind::Scatter &&
      (queries->findArgument(op, "wrap") || op->result->dtype != GRAFT_FLOAT32))
    return "it stores only float32, at positions that count from the start";
  return kind == Kind::Attention ? checkAttention(*op) : nullptr;
}

/// Whether a scatter gives the new value of a cache that we own, and nothing
/// else needs the old one.
static bool canStore(const GraftRegion &region, const GraftOp &scatter) {
  const GraftValue *target = scatter.operands[1];
  for (size_t output = 0; output < region.numOutputs; ++output)
    if (region.outputs[output] == scatter.result &&
        queries->getUpdated(&region, output) == target)
      return target->numUses == 1;
  return false;
}

static Step describe(const GraftRegion &region, const GraftOp &op) {
  Step step{};
  step.kind = getKinds().at(op.name);
  if (step.kind == Kind::Scatter && canStore(region, op))
    step.kind = Kind::Store;
  step.rank = op.result->rank;
  for (int32_t dim = 0; dim < step.rank; ++dim)
    step.sizes[dim] =
        queries->requestSize(&region, queries->getSize(op.result, dim));
  if (step.kind == Kind::Attention)
    step.scale = queries->findArgument(&op, "scale")->real;
  if (step.kind == Kind::Iota)
    step.dims[0] = queries->findArgument(&op, "dim")->integer;
  if (step.kind == Kind::Permute)
    for (int32_t dim = 0; dim < step.rank; ++dim)
      step.dims[dim] =
          queries->findArgument(&op, "order")->elements[dim].integer;
  return step;
}

static GraftStatus serialize(const GraftRegion *region,
                             void (*write)(void *, const char *, size_t),
                             void *sink) {
  std::map<const GraftValue *, int32_t> numbers;
  auto number = [&](const GraftValue *value) {
    numbers.emplace(value, numbers.size());
  };
  auto add = [&](Step step, const GraftValue *const *operands, size_t count) {
    for (size_t position = 0; position < count; ++position)
      step.operands[step.numOperands++] = numbers.at(operands[position]);
    write(sink, reinterpret_cast<const char *>(&step), sizeof(step));
  };
  std::for_each_n(region->constants, region->numConstants, number);
  std::for_each_n(region->inputs, region->numInputs, number);
  for (size_t position = 0; position < region->numOps; ++position) {
    const GraftOp &op = *region->ops[position];
    // An op may have been claimed by hand.
    if (claim(&op, "cpu"))
      return GRAFT_ERROR_DELEGATE;
    add(describe(*region, op), op.operands, op.numOperands);
    number(op.result);
  }
  Step output{};
  output.kind = Kind::Output;
  for (size_t position = 0; position < region->numOutputs; ++position)
    add(output, &region->outputs[position], 1);
  return GRAFT_OK;
}

uint32_t graftConnectDelegateCompiler(const GraftQueries *given) {
  queries = given;
  return GRAFT_TAKES_STATE;
}

const GraftDelegateCompiler *graftGetDelegateCompiler() {
  static const GraftDelegateCompiler compiler{GRAFT_DELEGATE_ABI_VERSION, claim,
                                              serialize};
  return &compiler;
}
