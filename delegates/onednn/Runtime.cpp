//===- Runtime.cpp - The four functions of the oneDNN delegate ------------===//

#include "Layer.h"

#include <algorithm>
#include <cstring>

using namespace graft::onednn;
using Region = std::vector<Layer>;

static GraftStatus init(void *, const GraftRegionInfo *info,
                        void **handle) try {
  auto region = std::make_unique<Region>();
  for (size_t offset = 0; offset + sizeof(LayerSpec) <= info->payloadSize;
       offset += sizeof(LayerSpec)) {
    LayerSpec spec{};
    std::memcpy(&spec, info->payload + offset, sizeof(spec));
    region->emplace_back(spec, *info);
  }
  *handle = region.release();
  return GRAFT_OK;
} catch (const std::exception &) {
  return GRAFT_ERROR_DELEGATE;
}

static GraftStatus execute(void *, void *handle,
                           const GraftRegionCall *call) try {
  std::vector<std::pair<Dims, dnnl::memory>> tensors;
  auto isEmpty = [](const Dims &sizes) {
    return std::count(sizes.begin(), sizes.end(), 0) > 0;
  };
  for (const GraftTensor *input = call->inputs;
       input != call->inputs + call->numInputs; ++input) {
    Dims sizes(input->sizes, input->sizes + input->rank);
    tensors.emplace_back(sizes, isEmpty(sizes)
                                    ? dnnl::memory()
                                    : wrap(input->data, sizes, input->strides));
  }
  for (Layer &layer : *static_cast<Region *>(handle)) {
    Dims sizes = layer.getResultSizes(tensors[layer.spec.source].first);
    const GraftTensor *output = nullptr;
    if (layer.spec.output != kNone) {
      output = call->getResult(call, layer.spec.output, sizes.data(),
                               static_cast<int32_t>(sizes.size()));
      if (!output)
        return GRAFT_ERROR_DELEGATE;
    }
    dnnl::memory result;
    if (!isEmpty(sizes)) {
      dnnl::memory::desc dense = wrap(nullptr, sizes, nullptr).get_desc();
      dnnl::memory given =
          output ? wrap(output->data, sizes, output->strides) : dnnl::memory();
      result = given && given.get_desc() == dense
                   ? given
                   : dnnl::memory(dense, getEngine());
      layer.run(tensors[layer.spec.source].second, result.get_data_handle());
      if (given && given != result)
        convert(result, given);
    }
    tensors.emplace_back(sizes, result);
  }
  return GRAFT_OK;
} catch (const std::exception &) {
  return GRAFT_ERROR_DELEGATE;
}

const GraftDelegate *graftGetDelegate() {
  static const GraftDelegate delegate{
      GRAFT_DELEGATE_ABI_VERSION,
      "onednn",
      nullptr,
      [](void *, int32_t device) -> int {
        return device == GRAFT_HOST &&
               dnnl::engine::get_count(dnnl::engine::kind::cpu) > 0;
      },
      init,
      execute,
      [](void *, void *region) { delete static_cast<Region *>(region); },
      /*isRecordable=*/0};
  return &delegate;
}
