//===- Library.h - cuBLASLt, found when it is first needed ------*- C++ -*-===//

#ifndef GRAFT_CUBLASLT_LIBRARY_H
#define GRAFT_CUBLASLT_LIBRARY_H

#include <cublasLt.h>

namespace graft::cublaslt {

#define GRAFT_CUBLASLT(X)                                                      \
  X(create, cublasLtCreate)                                                    \
  X(destroy, cublasLtDestroy)                                                  \
  X(createLayout, cublasLtMatrixLayoutCreate)                                  \
  X(destroyLayout, cublasLtMatrixLayoutDestroy)                                \
  X(createProduct, cublasLtMatmulDescCreate)                                   \
  X(destroyProduct, cublasLtMatmulDescDestroy)                                 \
  X(setProduct, cublasLtMatmulDescSetAttribute)                                \
  X(createPreference, cublasLtMatmulPreferenceCreate)                          \
  X(destroyPreference, cublasLtMatmulPreferenceDestroy)                        \
  X(setPreference, cublasLtMatmulPreferenceSetAttribute)                       \
  X(findAlgorithm, cublasLtMatmulAlgoGetHeuristic)                             \
  X(multiply, cublasLtMatmul)

struct Library {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration.
#define GRAFT_DECLARE(member, symbol) decltype(&symbol) member = nullptr;
  GRAFT_CUBLASLT(GRAFT_DECLARE)
#undef GRAFT_DECLARE
};

/// NVIDIA's library, or null. A copy that the process has, as PyTorch's, comes
/// before the system's.
const Library *findLibrary();
/// The simulator's stand-in, which works on host memory, or null.
const Library *findSimulated();

} // namespace graft::cublaslt

#endif // GRAFT_CUBLASLT_LIBRARY_H
