//===- Layer.h - One oneDNN primitive with its packed weight ----*- C++ -*-===//

#ifndef GRAFT_ONEDNN_LAYER_H
#define GRAFT_ONEDNN_LAYER_H

#include "Payload.h"
#include "graft-c/Delegate.h"

#include <oneapi/dnnl/dnnl.hpp>

#include <memory>

namespace graft::onednn {

using Dims = dnnl::memory::dims;

const dnnl::engine &getEngine();
/// The tensor's own memory. Null strides are row-major.
dnnl::memory wrap(void *data, const Dims &sizes, const int64_t *strides);
/// Copies between two layouts of one shape.
void convert(dnnl::memory from, dnnl::memory to);

class Layer {
public:
  Layer(const LayerSpec &spec, const GraftRegionInfo &info);

  Dims getResultSizes(const Dims &source) const;
  /// `result` is row-major, and neither tensor is empty.
  void run(const dnnl::memory &source, void *result);

  const LayerSpec spec;

private:
  dnnl::primitive_desc describe(const Dims &source,
                                const dnnl::memory::desc &weights) const;

  Dims weightSizes;
  std::shared_ptr<dnnl::memory> weight;
  dnnl::memory bias;
  /// For the sizes of the last call.
  Dims sourceSizes;
  dnnl::primitive_desc description;
  dnnl::primitive primitive;
};

} // namespace graft::onednn

#endif // GRAFT_ONEDNN_LAYER_H
