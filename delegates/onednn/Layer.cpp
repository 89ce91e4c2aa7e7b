//===- Layer.cpp - One oneDNN primitive with its packed weight ------------===//

#include "Layer.h"

#include <mutex>
#include <numeric>

using namespace graft::onednn;
using dnnl::memory;

static constexpr memory::data_type kFloat = memory::data_type::f32;

const dnnl::engine &graft::onednn::getEngine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

memory graft::onednn::wrap(void *data, const Dims &sizes,
                           const int64_t *strides) {
  Dims steps(sizes.size(), 1);
  for (size_t dim = sizes.size(), dense = 1; dim-- > 0; dense *= sizes[dim])
    steps[dim] =
        strides && sizes[dim] > 1 ? strides[dim] : static_cast<int64_t>(dense);
  return {{sizes, kFloat, steps}, getEngine(), data};
}

void graft::onednn::convert(memory from, memory to) {
  dnnl::stream stream(getEngine());
  dnnl::reorder(from, to).execute(stream, from, to);
  stream.wait();
}

static Dims getDims(const memory::desc &desc) {
#if DNNL_VERSION_MAJOR < 3
  return desc.dims();
#else
  return desc.get_dims();
#endif
}

static memory inLayout(const memory &tensor, const memory::desc &layout) {
  if (tensor.get_desc() == layout)
    return tensor;
  memory copy(layout, getEngine());
  convert(tensor, copy);
  return copy;
}

/// The same elements under other sizes, copied first unless they are row-major.
static memory reshape(const memory &tensor, const Dims &sizes) {
  memory dense = wrap(nullptr, getDims(tensor.get_desc()), nullptr);
  if (tensor.get_desc() == dense.get_desc())
    return wrap(tensor.get_data_handle(), sizes, nullptr);
  memory copy(wrap(nullptr, sizes, nullptr).get_desc(), getEngine());
  dense.set_data_handle(copy.get_data_handle());
  convert(tensor, dense);
  return copy;
}

/// Packs a weight once for all the layers of an instance that want one layout.
static std::shared_ptr<memory> pack(const void *instance,
                                    const GraftTensor &tensor,
                                    const memory::desc &layout) {
  struct Packed {
    const void *instance, *original;
    std::weak_ptr<memory> copy;
  };
  static std::mutex turn;
  static std::vector<Packed> known;
  std::scoped_lock lock(turn);
  known.erase(std::remove_if(
                  known.begin(), known.end(),
                  [](const Packed &packed) { return packed.copy.expired(); }),
              known.end());
  for (const Packed &packed : known)
    if (std::shared_ptr<memory> copy = packed.copy.lock();
        copy && packed.instance == instance && packed.original == tensor.data &&
        copy->get_desc() == layout)
      return copy;
  memory original = wrap(
      tensor.data, {tensor.sizes, tensor.sizes + tensor.rank}, tensor.strides);
  auto copy = std::make_shared<memory>(
      inLayout(reshape(original, getDims(layout)), layout));
  known.push_back({instance, tensor.data, copy});
  return copy;
}

static Dims flatten(const Dims &sizes) {
  return {std::accumulate(sizes.begin(), sizes.end() - 1, int64_t{1},
                          std::multiplies<>()),
          sizes.back()};
}

Layer::Layer(const LayerSpec &spec, const GraftRegionInfo &info) : spec(spec) {
  const GraftTensor &original = info.constants[spec.weight];
  weightSizes.assign(original.sizes, original.sizes + original.rank);
  if (spec.bias != kNone) {
    const GraftTensor &given = info.constants[spec.bias];
    bias = reshape(wrap(given.data, {given.sizes[0]}, given.strides),
                   {given.sizes[0]});
  }
  Dims grouped = weightSizes, typical(spec.hints, spec.hints + spec.rank);
  if (spec.groups > 1) {
    grouped[0] /= spec.groups;
    grouped.insert(grouped.begin(), spec.groups);
  }
  for (int64_t &size : typical)
    size = std::max<int64_t>(size, 1);
  memory::desc any(grouped, kFloat, memory::format_tag::any);
  weight =
      pack(info.instance, original, describe(typical, any).weights_desc(0));
}

Dims Layer::getResultSizes(const Dims &source) const {
  Dims sizes = source;
  (spec.spatial ? sizes[1] : sizes.back()) = weightSizes[0];
  for (int64_t dim = 0; dim < spec.spatial; ++dim) {
    int64_t window = spec.dilation[dim] * (weightSizes[dim + 2] - 1) + 1;
    sizes[dim + 2] =
        (source[dim + 2] + 2 * spec.padding[dim] - window) / spec.stride[dim] +
        1;
  }
  return sizes;
}

static dnnl::primitive_attr getAttributes(Activation activation) {
  using dnnl::algorithm;
  static const algorithm algorithms[] = {algorithm::undef,
                                         algorithm::eltwise_relu,
                                         algorithm::eltwise_gelu_erf,
                                         algorithm::eltwise_gelu_tanh,
                                         algorithm::eltwise_tanh,
                                         algorithm::eltwise_logistic};
  dnnl::post_ops after;
  if (algorithm kind = algorithms[static_cast<size_t>(activation)];
      kind != algorithm::undef)
#if DNNL_VERSION_MAJOR < 3
    after.append_eltwise(1, kind, 0, 0);
#else
    after.append_eltwise(kind, 0, 0);
#endif
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(after);
  // Otherwise a primitive may run only on the thread that made it.
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

template <typename Primitive, typename... Arguments>
static dnnl::primitive_desc create(Activation activation,
                                   const Arguments &...arguments) {
  constexpr dnnl::prop_kind kInference = dnnl::prop_kind::forward_inference;
  using Description = typename Primitive::primitive_desc;
#if DNNL_VERSION_MAJOR < 3
  return Description({kInference, arguments...}, getAttributes(activation),
                     getEngine());
#else
  return Description(getEngine(), kInference, arguments...,
                     getAttributes(activation));
#endif
}

dnnl::primitive_desc Layer::describe(const Dims &source,
                                     const memory::desc &weights) const {
  auto any = [&](const Dims &sizes) {
    return memory::desc(spec.spatial ? sizes : flatten(sizes), kFloat,
                        memory::format_tag::any);
  };
  memory::desc from = any(source), to = any(getResultSizes(source));
  memory::desc added = bias ? bias.get_desc() : memory::desc();
  if (!spec.spatial)
    return create<dnnl::inner_product_forward>(spec.activation, from, weights,
                                               added, to);
  Dims stride(spec.stride, spec.stride + spec.spatial);
  Dims padding(spec.padding, spec.padding + spec.spatial);
  Dims gaps(spec.dilation, spec.dilation + spec.spatial);
  for (int64_t &gap : gaps)
    --gap;
  return create<dnnl::convolution_forward>(
      spec.activation, dnnl::algorithm::convolution_direct, from, weights,
      added, to, stride, gaps, padding, padding);
}

void Layer::run(const memory &source, void *result) {
  Dims sizes = getDims(source.get_desc());
  if (sizes != sourceSizes) {
    description = describe(sizes, weight->get_desc());
    primitive = dnnl::primitive(description);
    sourceSizes = sizes;
  }
  memory::desc layout = description.dst_desc(0);
  memory target = wrap(result, getDims(layout), nullptr);
  memory written =
      target.get_desc() == layout ? target : memory(layout, getEngine());
  memory input = spec.spatial ? source : reshape(source, flatten(sizes));
  std::unordered_map<int, memory> arguments = {
      {DNNL_ARG_SRC, inLayout(input, description.src_desc(0))},
      {DNNL_ARG_WEIGHTS, *weight},
      {DNNL_ARG_DST, written},
      {DNNL_ARG_SCRATCHPAD,
       memory(description.scratchpad_desc(), getEngine())}};
  if (bias)
    arguments[DNNL_ARG_BIAS] = bias;
  dnnl::stream stream(getEngine());
  primitive.execute(stream, arguments);
  stream.wait();
  if (written != target)
    convert(written, target);
}
