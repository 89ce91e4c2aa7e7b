//===- Compiler.cpp - Which ops oneDNN takes, and how they are described --===//

#include "Payload.h"
#include "graft-c/DelegateCompiler.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

using namespace graft::onednn;

static bool isLayer(const GraftOp *op) {
  std::string_view name = op ? op->name : "";
  return name == "linear" || name == "convolution";
}

static Activation getActivation(std::string_view name) {
  static const std::map<std::string_view, Activation> known = {
      {"unary.relu", Activation::Relu},
      {"unary.gelu", Activation::Gelu},
      {"unary.gelu_tanh", Activation::GeluTanh},
      {"unary.tanh", Activation::Tanh},
      {"unary.sigmoid", Activation::Sigmoid}};
  auto found = known.find(name);
  return found == known.end() ? Activation::None : found->second;
}

static const char *claim(const GraftOp *op, const char *target) {
  if (std::string_view(target) == "cuda")
    return "it runs only on tensors in host memory";
  if (getActivation(op->name) != Activation::None) {
    const GraftValue *input = op->operands[0];
    return isLayer(input->producer) && input->numUses == 1
               ? nullptr
               : "it takes an activation only to fuse it into the layer before";
  }
  if (!isLayer(op))
    return "it takes only linear and convolution layers";
  if (op->result->dtype != GRAFT_FLOAT32)
    return "it takes only float32";
  if (op->operands[0]->isConstant)
    return "its input is a constant";
  if (!std::all_of(op->operands + 1, op->operands + op->numOperands,
                   [](const GraftValue *value) { return value->isConstant; }))
    return "its weight or bias is not constant, so cannot be packed";
  const GraftValue *weight = op->operands[1];
  if (op->result->rank > kMaxRank || weight->rank > kMaxSpatial + 2)
    return "it has too many dimensions";
  return std::count(weight->sizes, weight->sizes + weight->rank, 0)
             ? "its weight is empty"
             : nullptr;
}

static int64_t findValue(const GraftValue *const *list, size_t count,
                         const GraftValue *value) {
  const auto *found = std::find(list, list + count, value);
  return found == list + count ? kNone : found - list;
}

static void readAttribute(const GraftOp &op, std::string_view name,
                          int64_t *values) {
  for (size_t position = 0; position < op.numAttributes; ++position)
    if (const GraftAttribute &attribute = op.attributes[position];
        attribute.name == name)
      std::copy_n(attribute.numbers, attribute.count, values);
}

static LayerSpec describeLayer(const GraftRegion &region, const GraftOp &op) {
  LayerSpec spec{};
  auto findConstant = [&](size_t operand) {
    return operand < op.numOperands
               ? findValue(region.constants, region.numConstants,
                           op.operands[operand])
               : kNone;
  };
  spec.weight = findConstant(1);
  spec.bias = findConstant(2);
  spec.spatial = op.operands[1]->rank - 2;
  spec.groups = 1;
  readAttribute(op, "groups", &spec.groups);
  readAttribute(op, "stride", spec.stride);
  readAttribute(op, "padding", spec.padding);
  readAttribute(op, "dilation", spec.dilation);
  spec.rank = op.operands[0]->rank;
  std::copy_n(op.operands[0]->hints, spec.rank, spec.hints);
  return spec;
}

static GraftStatus serialize(const GraftRegion *region,
                             void (*write)(void *, const char *, size_t),
                             void *sink) {
  std::vector<LayerSpec> layers;
  // The region's inputs, then each layer's result.
  std::vector<const GraftValue *> tensors(region->inputs,
                                          region->inputs + region->numInputs);
  for (size_t position = 0; position < region->numOps; ++position) {
    const GraftOp *op = region->ops[position];
    if (claim(op, "cpu"))
      return GRAFT_ERROR_DELEGATE;
    int64_t source = findValue(tensors.data(), tensors.size(), op->operands[0]);
    if (isLayer(op)) {
      layers.push_back(describeLayer(*region, *op));
      layers.back().source = source;
      tensors.push_back(op->result);
    } else {
      layers[source - region->numInputs].activation = getActivation(op->name);
      tensors[source] = op->result;
    }
  }
  for (size_t layer = 0; layer < layers.size(); ++layer)
    layers[layer].output = findValue(region->outputs, region->numOutputs,
                                     tensors[region->numInputs + layer]);
  write(sink, reinterpret_cast<const char *>(layers.data()),
        layers.size() * sizeof(LayerSpec));
  return GRAFT_OK;
}

const GraftDelegateCompiler *graftGetDelegateCompiler() {
  static const GraftDelegateCompiler compiler{GRAFT_DELEGATE_ABI_VERSION, claim,
                                              serialize};
  return &compiler;
}
