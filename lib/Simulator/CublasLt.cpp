//===- CublasLt.cpp - A plain reference for the cuBLASLt calls ------------===//
//
// It follows NVIDIA's header and manual: matrices are column-major, a layout
// describes a matrix before it is transposed, and the bias has an element for
// each row of the result. What it does not know, it refuses.
//
//===----------------------------------------------------------------------===//

#include "Counts.h"
#include "Streams.h"
#include "WarpOps.h"

#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

using namespace graft;

namespace {
struct Matrix {
  float get(const void *data, uint64_t position) const {
    if (type == CUDA_R_32F)
      return static_cast<const float *>(data)[position];
    uint16_t bits = static_cast<const uint16_t *>(data)[position];
    return type == CUDA_R_16F ? sim::decodeF16(bits) : sim::decodeBF16(bits);
  }
  void set(void *data, uint64_t position, float value) const {
    if (type == CUDA_R_32F)
      static_cast<float *>(data)[position] = value;
    else if (type == CUDA_R_16F)
      static_cast<__half *>(data)[position] = __float2half_rn(value);
    else
      static_cast<__nv_bfloat16 *>(data)[position] = __float2bfloat16_rn(value);
  }

  cudaDataType type;
  uint64_t rows, columns;
  int64_t pitch;
};

struct Product {
  bool allowsTf32;
  int32_t transposeA = CUBLAS_OP_N, transposeB = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void *bias = nullptr;
};

struct Preference {
  uint64_t workspaceBytes = 0;
  uint32_t alignment[4] = {256, 256, 256, 256};
  uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
};
} // namespace

template <typename Handle, typename Object>
static cublasStatus_t create(Handle *handle, Object object) {
  *handle = reinterpret_cast<Handle>(new Object(object));
  return CUBLAS_STATUS_SUCCESS;
}

template <typename Object, typename Handle>
static cublasStatus_t destroy(Handle handle) {
  delete reinterpret_cast<Object *>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

template <typename Field>
static cublasStatus_t assign(Field &field, const void *buffer, size_t bytes) {
  if (bytes != sizeof(Field))
    return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(static_cast<void *>(&field), buffer, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

static const Matrix &get(cublasLtMatrixLayout_t layout) {
  return *reinterpret_cast<Matrix *>(layout);
}

static cublasStatus_t check(const Product &product, const Matrix &a,
                            const Matrix &b, const Matrix &d) {
  if ((product.transposeA ? a.columns : a.rows) != d.rows ||
      (product.transposeB ? b.rows : b.columns) != d.columns ||
      (product.transposeA ? a.rows : a.columns) !=
          (product.transposeB ? b.columns : b.rows))
    return CUBLAS_STATUS_INVALID_VALUE;
  constexpr uint32_t kKnown = CUBLASLT_EPILOGUE_DEFAULT |
                              CUBLASLT_EPILOGUE_RELU_BIAS |
                              CUBLASLT_EPILOGUE_GELU;
  return a.type != d.type || b.type != d.type || product.epilogue & ~kKnown ||
                 (product.allowsTf32 && d.type != CUDA_R_32F)
             ? CUBLAS_STATUS_NOT_SUPPORTED
             : CUBLAS_STATUS_SUCCESS;
}

/// The operand's lines one after another, each along the reduced dimension.
static std::vector<float> unpack(const Matrix &matrix, const void *data,
                                 bool alongRows, bool roundsToTf32) {
  std::vector<float> lines(matrix.rows * matrix.columns);
  for (uint64_t column = 0; column < matrix.columns; ++column) {
    for (uint64_t row = 0; row < matrix.rows; ++row) {
      float value = matrix.get(data, row + column * matrix.pitch);
      uint32_t bits = 0;
      std::memcpy(&bits, &value, sizeof(bits));
      lines[alongRows ? column * matrix.rows + row
                      : row * matrix.columns + column] =
          roundsToTf32 && std::isfinite(value) ? sim::decodeTF32(bits + 0x1000)
                                               : value;
    }
  }
  return lines;
}

static float activate(uint32_t epilogue, float x) {
  if (epilogue & CUBLASLT_EPILOGUE_RELU)
    return std::fmax(x, 0.0F);
  if (epilogue & CUBLASLT_EPILOGUE_GELU)
    return x / 2 * (1 + std::tanh(0.7978845608F * (x + 0.044715F * x * x * x)));
  return x;
}

// The names and parameters are NVIDIA's.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
  return sim::forbidInCapture("creating a handle")
             ? CUBLAS_STATUS_NOT_INITIALIZED
             : create(handle, char{});
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return destroy<char>(handle);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout,
                                          cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t pitch) {
  if (type != CUDA_R_32F && type != CUDA_R_16F && type != CUDA_R_16BF)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  if (pitch < static_cast<int64_t>(rows) || !rows || !columns)
    return CUBLAS_STATUS_INVALID_VALUE;
  return create(layout, Matrix{type, rows, columns, pitch});
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return destroy<Matrix>(layout);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *description,
                                        cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  bool isTf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  if ((compute != CUBLAS_COMPUTE_32F && !isTf32) || scale != CUDA_R_32F)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  return create(description, Product{isTf32});
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t description) {
  return destroy<Product>(description);
}

cublasStatus_t
cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t description,
                               cublasLtMatmulDescAttributes_t attribute,
                               const void *buffer, size_t bytes) {
  auto &product = *reinterpret_cast<Product *>(description);
  switch (attribute) {
  case CUBLASLT_MATMUL_DESC_TRANSA:
    return assign(product.transposeA, buffer, bytes);
  case CUBLASLT_MATMUL_DESC_TRANSB:
    return assign(product.transposeB, buffer, bytes);
  case CUBLASLT_MATMUL_DESC_EPILOGUE:
    return assign(product.epilogue, buffer, bytes);
  case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
    return assign(product.bias, buffer, bytes);
  default:
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
}

cublasStatus_t
cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference) {
  return create(preference, Preference());
}

cublasStatus_t
cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy<Preference>(preference);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(
    cublasLtMatmulPreference_t handle,
    cublasLtMatmulPreferenceAttributes_t attribute, const void *buffer,
    size_t bytes) {
  auto &preference = *reinterpret_cast<Preference *>(handle);
  if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
    return assign(preference.workspaceBytes, buffer, bytes);
  if (attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)
    return assign(preference.reductions, buffer, bytes);
  if (attribute < CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES ||
      attribute > CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  return assign(
      preference
          .alignment[attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES],
      buffer, bytes);
}

/// Its one algorithm demands all that the preference offers, and like some of
/// NVIDIA's it takes no odd leading dimension.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t, cublasLtMatmulDesc_t description,
    cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t,
    cublasLtMatrixLayout_t d, cublasLtMatmulPreference_t handle, int wanted,
    cublasLtMatmulHeuristicResult_t results[], int *found) {
  const auto &preference = *reinterpret_cast<Preference *>(handle);
  static_assert(sizeof(preference) <= sizeof(results->algo));
  if (wanted < 1)
    return CUBLAS_STATUS_INVALID_VALUE;
  *found = get(a).rows % 2 == 0 && get(d).rows % 2 == 0;
  *results = {};
  std::memcpy(&results->algo, &preference, sizeof(preference));
  results->workspaceSize = preference.workspaceBytes;
  return check(*reinterpret_cast<Product *>(description), get(a), get(b),
               get(d));
}

cublasStatus_t cublasLtMatmul(
    cublasLtHandle_t, cublasLtMatmulDesc_t description, const void *alpha,
    const void *left, cublasLtMatrixLayout_t leftLayout, const void *right,
    cublasLtMatrixLayout_t rightLayout, const void *beta, const void *added,
    cublasLtMatrixLayout_t, void *result, cublasLtMatrixLayout_t resultLayout,
    const cublasLtMatmulAlgo_t *algorithm, void *workspace,
    size_t workspaceBytes, cudaStream_t stream) {
  Product product = *reinterpret_cast<Product *>(description);
  Matrix a = get(leftLayout), b = get(rightLayout), d = get(resultLayout);
  if (cublasStatus_t status = check(product, a, b, d))
    return status;
  if (*static_cast<const float *>(beta) != 0)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  Preference demands;
  if (algorithm)
    std::memcpy(static_cast<void *>(&demands), algorithm, sizeof(demands));
  else
    std::fill_n(demands.alignment, 4, 1);
  auto isAligned = [](const void *pointer, uint32_t bytes) {
    return reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
  };
  const void *pointers[] = {left, right, added, result};
  if (!std::equal(pointers, pointers + 4, demands.alignment, isAligned) ||
      !isAligned(workspace, 256) || workspaceBytes < demands.workspaceBytes ||
      (product.epilogue & CUBLASLT_EPILOGUE_BIAS && !product.bias))
    return CUBLAS_STATUS_INVALID_VALUE;

  float scale = *static_cast<const float *>(alpha);
  sim::countIfDirect(stream);
  cuda::Result queued = sim::enqueue(stream, [=] {
    sim::count(&sim::Counts::libraryCalls);
    std::fill_n(static_cast<char *>(workspace), workspaceBytes, -1);
    std::vector<float> rows =
        unpack(a, left, product.transposeA, product.allowsTf32);
    std::vector<float> columns =
        unpack(b, right, !product.transposeB, product.allowsTf32);
    uint64_t depth = rows.size() / d.rows;
    for (uint64_t column = 0; column < d.columns; ++column) {
      for (uint64_t row = 0; row < d.rows; ++row) {
        float sum = scale * std::transform_reduce(
                                &rows[row * depth], &rows[row * depth] + depth,
                                &columns[column * depth], 0.0F);
        if (product.epilogue & CUBLASLT_EPILOGUE_BIAS)
          sum += d.get(product.bias, row);
        d.set(result, row + column * d.pitch, activate(product.epilogue, sum));
      }
    }
    return cuda::kSuccess;
  });
  return queued ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
