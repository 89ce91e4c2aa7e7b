/*===- Delegate.h - What runs a program's delegate regions --------*- C -*-===*/

#ifndef GRAFT_C_DELEGATE_H
#define GRAFT_C_DELEGATE_H

#include "graft-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GRAFT_DELEGATE_ABI_VERSION 1

/** One run of a region. Its pointers last until `execute` returns. */
typedef struct GraftRegionCall {
  const GraftTensor *inputs;
  size_t numInputs;
  /** The integers that the region takes. */
  const int64_t *sizes;
  size_t numSizes;
  /** Gives the memory to write a result to, or NULL if that fails. Call it once
   *  for each result. The sizes given bind any that depend on data. */
  const GraftTensor *(*getResult)(const struct GraftRegionCall *call,
                                  size_t position, const int64_t *sizes,
                                  int32_t rank);
  /** The call of the program that this is part of. */
  const GraftCall *outer;
  /** The runtime's own. */
  void *context;
} GraftRegionCall;

/** No function may call into the instance that it serves. */
struct GraftDelegate {
  uint32_t abiVersion;
  const char *name;
  void *user;
  /** Nonzero if the delegate can run on this machine. */
  int (*available)(void *user);
  /** Prepares one region from the description that the compiler gave it. */
  GraftStatus (*init)(void *user, const char *payload, size_t size,
                      void **region);
  GraftStatus (*execute)(void *user, void *region, const GraftRegionCall *call);
  void (*destroy)(void *user, void *region);
};

#ifdef __cplusplus
}
#endif

#endif /* GRAFT_C_DELEGATE_H */
