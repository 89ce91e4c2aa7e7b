//===- Runtime.cpp - The four functions of the cuBLASLt delegate ----------===//
//
// The library's matrices are column-major, so it sees each of ours transposed.
// It is asked for the product with the factors exchanged, which is the
// transpose of ours, and so lies in memory as ours should.
//
//===----------------------------------------------------------------------===//

#include "Library.h"
#include "Payload.h"
#include "graft-c/Delegate.h"

#include <cstring>
#include <functional>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <vector>

using namespace graft::cublaslt;

/// What NVIDIA recommends for Hopper.
static constexpr uint64_t kWorkspaceBytes = 32 << 20;
/// All that the runtime promises of a tensor.
static constexpr uint32_t kAlignment = 16;

static void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error("cuBLASLt failed");
}

namespace {
template <typename Handle>
using Owned =
    std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

template <typename Handle, typename Create, typename... Arguments>
Owned<Handle> make(Create create, cublasStatus_t (*destroy)(Handle),
                   Arguments... arguments) {
  Handle handle = nullptr;
  check(create(&handle, arguments...));
  return {handle, destroy};
}

/// A row-major tensor, whose leading dimensions together number its rows.
struct Matrix {
  explicit Matrix(const GraftTensor &tensor)
      : data(tensor.data), sizes(tensor.sizes, tensor.sizes + tensor.rank),
        dtype(tensor.dtype) {
    int64_t stride = 1;
    for (int32_t dim = tensor.rank; dim-- > 0 && stride; stride *= sizes[dim])
      if (sizes[dim] > 1 && tensor.strides[dim] != stride)
        throw std::runtime_error("a tensor is not row-major");
  }

  int64_t getRows() const {
    return std::accumulate(sizes.begin(), sizes.end() - 1, int64_t{1},
                           std::multiplies<>());
  }
  size_t getAlignedBytes() const {
    size_t bytes = getRows() * sizes.back() * (dtype == GRAFT_FLOAT32 ? 4 : 2);
    return (bytes + 255) / 256 * 256;
  }

  void *data;
  std::vector<int64_t> sizes;
  int32_t dtype;
};

class Region {
public:
  explicit Region(const GraftRegionInfo &info);
  void run(const GraftRegionCall &call);

private:
  void multiply(const LayerSpec &layer, const Matrix &result, void *workspace,
                void *stream);

  std::vector<LayerSpec> layers;
  std::vector<Matrix> constants, tensors;
  const Library *library;
  Owned<cublasLtHandle_t> handle{nullptr, nullptr};
};
} // namespace

Region::Region(const GraftRegionInfo &info)
    : layers(info.payloadSize / sizeof(LayerSpec)),
      constants(info.constants, info.constants + info.numConstants),
      library(info.device == GRAFT_HOST ? findSimulated() : findLibrary()) {
  if (!library)
    throw std::runtime_error("cuBLASLt is missing");
  std::memcpy(layers.data(), info.payload, layers.size() * sizeof(LayerSpec));
  handle = make(library->create, library->destroy);
}

void Region::multiply(const LayerSpec &layer, const Matrix &result,
                      void *workspace, void *stream) {
  const Matrix &input = tensors[layer.input], &weight = tensors[layer.weight];
  cudaDataType type = result.dtype == GRAFT_FLOAT32   ? CUDA_R_32F
                      : result.dtype == GRAFT_FLOAT16 ? CUDA_R_16F
                                                      : CUDA_R_16BF;
  auto describe = [&](const Matrix &matrix) {
    return make(library->createLayout, library->destroyLayout, type,
                matrix.sizes.back(), matrix.getRows(), matrix.sizes.back());
  };
  auto a = describe(weight), b = describe(input), d = describe(result);

  auto product =
      make(library->createProduct, library->destroyProduct,
           layer.allowsTf32 && type == CUDA_R_32F ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                  : CUBLAS_COMPUTE_32F,
           CUDA_R_32F);
  auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    check(library->setProduct(product.get(), attribute,
                              static_cast<const void *>(&value),
                              sizeof(value)));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA,
      int32_t{layer.isLinear ? CUBLAS_OP_T : CUBLAS_OP_N});
  uint32_t epilogue = layer.hasGelu ? CUBLASLT_EPILOGUE_GELU : 0;
  if (layer.bias != kNone) {
    epilogue |= CUBLASLT_EPILOGUE_BIAS;
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, tensors[layer.bias].data);
  }
  if (epilogue)
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);

  auto preference = make(library->createPreference, library->destroyPreference);
  auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute,
                    auto value) {
    check(library->setPreference(preference.get(), attribute, &value,
                                 sizeof(value)));
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspaceBytes);
  // Partial sums of half types must meet in f32.
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
         uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  for (auto operand : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
                       CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                       CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
                       CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
    prefer(operand, kAlignment);
  // The library keeps its answers, so asking again is quick.
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  bool isFound =
      library->findAlgorithm(handle.get(), product.get(), a.get(), b.get(),
                             d.get(), d.get(), preference.get(), 1, &best,
                             &found) == CUBLAS_STATUS_SUCCESS &&
      found && best.state == CUBLAS_STATUS_SUCCESS;
  // With none given, the library chooses among those that the preference left
  // out, for the tensors as they really lie.
  const cublasLtMatmulAlgo_t *algorithm = isFound ? &best.algo : nullptr;
  const float one = 1, zero = 0;
  check(library->multiply(handle.get(), product.get(), &one, weight.data,
                          a.get(), input.data, b.get(), &zero, result.data,
                          d.get(), result.data, d.get(), algorithm, workspace,
                          kWorkspaceBytes, static_cast<cudaStream_t>(stream)));
}

void Region::run(const GraftRegionCall &call) {
  tensors = constants;
  for (size_t position = 0; position < call.numInputs; ++position)
    tensors.emplace_back(call.inputs[position]);
  size_t given = tensors.size(), bytes = kWorkspaceBytes;
  for (const LayerSpec &layer : layers) {
    Matrix result = tensors[layer.input];
    result.sizes.back() = tensors[layer.weight].sizes[layer.isLinear ? 0 : 1];
    bytes += layer.output == kNone ? result.getAlignedBytes() : 0;
    tensors.push_back(result);
  }
  auto *workspace = static_cast<char *>(call.getWorkspace(&call, bytes));
  check(workspace ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED);
  char *spare = workspace + kWorkspaceBytes;
  for (const LayerSpec &layer : layers) {
    Matrix &result = tensors[given++];
    if (layer.output == kNone) {
      result.data = spare;
      spare += result.getAlignedBytes();
    } else {
      const GraftTensor *output =
          call.getResult(&call, layer.output, result.sizes.data(),
                         static_cast<int32_t>(result.sizes.size()));
      check(output ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED);
      result = Matrix(*output);
    }
    if (result.getRows())
      multiply(layer, result, workspace, call.outer->stream);
  }
}

static GraftStatus init(void *, const GraftRegionInfo *info,
                        void **handle) try {
  *handle = new Region(*info);
  return GRAFT_OK;
} catch (const std::exception &) {
  return GRAFT_ERROR_DELEGATE;
}

static GraftStatus execute(void *, void *handle,
                           const GraftRegionCall *call) try {
  static_cast<Region *>(handle)->run(*call);
  return GRAFT_OK;
} catch (const std::exception &) {
  return GRAFT_ERROR_DELEGATE;
}

const GraftDelegate *graftGetDelegate() {
  static const GraftDelegate delegate{
      GRAFT_DELEGATE_ABI_VERSION,
      "cublaslt",
      nullptr,
      [](void *, int32_t device) -> int {
        return (device == GRAFT_HOST ? findSimulated() : findLibrary()) !=
               nullptr;
      },
      init,
      execute,
      [](void *, void *region) { delete static_cast<Region *>(region); },
      /*isRecordable=*/1};
  return &delegate;
}
