//===- Runtime.cpp - Runs an attention block on the cache that it owns ----===//

#include "Kernels.h"
#include "Payload.h"
#include "graft-c/Delegate.h"

#include <cstring>
#include <stdexcept>
#include <string>

using namespace attention;

namespace {
struct Region {
  std::vector<Step> steps;
  /// The weights and the caches. Every entry point has the same caches.
  std::vector<Tensor> owned;
};
} // namespace

static thread_local std::string lastError;

/// An exception must not pass through Graft's frames.
template <typename Action>
static GraftStatus report(Action action) {
  try {
    action();
    return GRAFT_OK;
  } catch (const std::exception &error) {
    lastError = error.what();
    return GRAFT_ERROR_DELEGATE;
  }
}

static int available(void *, int32_t device) {
  if (device != GRAFT_HOST)
    lastError = "it runs only on the CPU";
  return device == GRAFT_HOST;
}

static GraftStatus init(void *, const GraftRegionInfo *info, void **handle) {
  return report([&] {
    if (info->payloadSize % sizeof(Step))
      throw std::invalid_argument("the payload is not of this version");
    auto region = std::make_unique<Region>();
    region->steps.resize(info->payloadSize / sizeof(Step));
    std::memcpy(region->steps.data(), info->payload, info->payloadSize);
    for (size_t position = 0; position < info->numConstants; ++position)
      region->owned.emplace_back(info->constants[position]);
    *handle = region.release();
  });
}

static Tensor compute(const Step &step, const std::vector<Tensor> &operands,
                      const Index &sizes) {
  switch (step.kind) {
  case Kind::Reshape:
    return reshape(operands[0], sizes);
  case Kind::Permute:
    return permute(operands[0], step.dims);
  case Kind::Broadcast:
    return broadcast(operands[0], sizes);
  case Kind::Iota:
    return iota(sizes, step.dims[0]);
  case Kind::LessOrEqual:
    return lessOrEqual(operands[0], operands[1]);
  case Kind::Linear:
    return linear(operands[0], operands[1],
                  operands.size() > 2 ? &operands[2] : nullptr);
  case Kind::Scatter:
  case Kind::Store: {
    Tensor target = step.kind == Kind::Store ? operands[1] : clone(operands[1]);
    scatter(operands[0], target, operands.data() + 2);
    return target;
  }
  case Kind::Attention:
    return attend(operands[0], operands[1], operands[2], operands[3],
                  step.scale);
  case Kind::Output:
    return operands[0];
  }
  throw std::invalid_argument("the payload has an unknown step");
}

/// A cache that was stored to is in its result's memory already.
static void giveResults(const GraftRegionCall &call,
                        const std::vector<Tensor> &outputs) {
  std::vector<std::pair<Tensor, Tensor>> copies;
  for (size_t position = 0; position < outputs.size(); ++position) {
    const Tensor &output = outputs[position];
    const GraftTensor *given = call.getResult(
        &call, position, output.sizes.data(), output.sizes.size());
    if (!given)
      throw std::bad_alloc();
    Tensor result(*given);
    // A view of a cache must be read before another result replaces that.
    if (output.data != result.data || output.strides != result.strides)
      copies.emplace_back(output.storage ? output : clone(output), result);
  }
  for (const auto &[output, result] : copies)
    copy(output, result);
}

static GraftStatus execute(void *, void *handle, const GraftRegionCall *call) {
  return report([&] {
    const Region &region = *static_cast<Region *>(handle);
    std::vector<Tensor> tensors = region.owned, outputs;
    for (size_t position = 0; position < call->numInputs; ++position)
      tensors.emplace_back(call->inputs[position]);
    for (const Step &step : region.steps) {
      std::vector<Tensor> operands;
      operands.reserve(step.numOperands);
      for (int32_t position = 0; position < step.numOperands; ++position)
        operands.push_back(tensors[step.operands[position]]);
      Index sizes(step.rank);
      for (int32_t dim = 0; dim < step.rank; ++dim)
        sizes[dim] = call->sizes[step.sizes[dim]];
      (step.kind == Kind::Output ? outputs : tensors)
          .push_back(compute(step, operands, sizes));
    }
    giveResults(*call, outputs);
  });
}

static void destroy(void *, void *handle) {
  delete static_cast<Region *>(handle);
}

const char *graftGetDelegateError() { return lastError.c_str(); }

const GraftDelegate *graftGetDelegate() {
  static const GraftDelegate delegate{GRAFT_DELEGATE_ABI_VERSION,
                                      "attention",
                                      nullptr,
                                      available,
                                      init,
                                      execute,
                                      destroy,
                                      /*isRecordable=*/0};
  return &delegate;
}
