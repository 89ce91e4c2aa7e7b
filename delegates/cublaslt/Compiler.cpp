//===- Compiler.cpp - Which ops cuBLASLt takes, and their description -----===//

#include "Payload.h"
#include "graft-c/DelegateCompiler.h"

#include <algorithm>
#include <string_view>
#include <vector>

using namespace graft::cublaslt;

static bool isLinear(const GraftOp &op) {
  return std::string_view(op.name) == "linear";
}

static bool isProduct(const GraftOp *op) {
  return op && (isLinear(*op) || (std::string_view(op->name) == "matmul" &&
                                  op->result->rank == 2));
}

static bool hasAttribute(const GraftOp &op, std::string_view name) {
  return std::any_of(
      op.attributes, op.attributes + op.numAttributes,
      [&](const GraftAttribute &attribute) { return attribute.name == name; });
}

static bool allowsTf32(const GraftOp &op) { return hasAttribute(op, "tf32"); }

/// Below these multiply-adds, fusion gains more than the library's kernels do.
static bool isLarge(const GraftOp &op) {
  constexpr double kLeastRows = 64, kLeastWork = 0x1p28,
                   kLeastOnTensorCores = 0x1p29;
  const GraftValue *input = op.operands[0], *weight = op.operands[1];
  double rows = 1;
  for (int32_t dim = 0; dim + 1 < input->rank; ++dim)
    rows *= static_cast<double>(input->hints[dim]);
  bool isPlain = input->dtype == GRAFT_FLOAT32 && !allowsTf32(op);
  return rows >= kLeastRows &&
         rows * static_cast<double>(weight->sizes[0] * weight->sizes[1]) >=
             (isPlain ? kLeastWork : kLeastOnTensorCores);
}

/// Why the library cannot run the op, or null. Its ReLU is not taken, since
/// nothing says that it keeps a NaN.
static const char *findObstacle(const GraftOp *op) {
  bool isGelu = std::string_view(op->name) == "unary.gelu_tanh";
  if (!isGelu && !isProduct(op))
    return "it takes only linear layers and products of two matrices";
  if (!op->result->isRowMajor ||
      !std::all_of(op->operands, op->operands + op->numOperands,
                   [](const GraftValue *value) { return value->isRowMajor; }))
    return "its tensors may not be row-major";
  if (isGelu)
    return isProduct(op->operands[0]->producer) && op->operands[0]->numUses == 1
               ? nullptr
               : "it takes an activation only to fuse it into the layer before";
  int32_t dtype = op->result->dtype;
  if (dtype != GRAFT_FLOAT32 && dtype != GRAFT_FLOAT16 &&
      dtype != GRAFT_BFLOAT16)
    return "it takes only float32 and the half types";
  const int64_t *weight = op->operands[1]->sizes;
  if (weight[0] == GRAFT_DYNAMIC || weight[1] == GRAFT_DYNAMIC)
    return "the shape of its weight varies";
  // The library's fast kernels need rows of whole 16-byte vectors.
  if (dtype != GRAFT_FLOAT32 && (weight[0] % 8 || weight[1] % 8))
    return "its rows are not aligned";
  return nullptr;
}

static const char *claim(const GraftOp *op, const char *target) {
  if (std::string_view(target) == "cpu")
    return "it runs only on a GPU";
  if (const char *obstacle = findObstacle(op))
    return obstacle;
  return !isProduct(op) || hasAttribute(*op, "measured") || isLarge(*op)
             ? nullptr
             : "it is small enough to be faster fused";
}

static GraftStatus serialize(const GraftRegion *region,
                             void (*write)(void *, const char *, size_t),
                             void *sink) {
  std::vector<const GraftValue *> tensors(
      region->constants, region->constants + region->numConstants);
  tensors.insert(tensors.end(), region->inputs,
                 region->inputs + region->numInputs);
  auto find = [](const auto *begin, size_t count, const GraftValue *value) {
    const auto *found = std::find(begin, begin + count, value);
    return found == begin + count ? kNone : static_cast<int32_t>(found - begin);
  };
  size_t given = tensors.size();
  std::vector<LayerSpec> layers;
  for (size_t position = 0; position < region->numOps; ++position) {
    const GraftOp &op = *region->ops[position];
    if (findObstacle(&op))
      return GRAFT_ERROR_DELEGATE;
    auto getOperand = [&](size_t number) {
      return number < op.numOperands
                 ? find(tensors.data(), tensors.size(), op.operands[number])
                 : kNone;
    };
    int32_t input = getOperand(0);
    int32_t output = find(region->outputs, region->numOutputs, op.result);
    if (isProduct(&op)) {
      layers.push_back({input, getOperand(1), getOperand(2), output, 0,
                        allowsTf32(op), isLinear(op)});
      tensors.push_back(op.result);
    } else {
      layers[input - given].hasGelu = 1;
      layers[input - given].output = output;
      tensors[input] = op.result;
    }
  }
  write(sink, reinterpret_cast<const char *>(layers.data()),
        layers.size() * sizeof(LayerSpec));
  return GRAFT_OK;
}

const GraftDelegateCompiler *graftGetDelegateCompiler() {
  static const GraftDelegateCompiler compiler{GRAFT_DELEGATE_ABI_VERSION, claim,
                                              serialize};
  return &compiler;
}
