/*===- Delegate.h - What runs a program's delegate regions --------*- C -*-===*/

#ifndef GRAFT_C_DELEGATE_H
#define GRAFT_C_DELEGATE_H

#include "graft-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GRAFT_DELEGATE_ABI_VERSION 1

/** A region as a delegate prepares it. */
typedef struct GraftRegionInfo {
  /** What the delegate's half in the compiler wrote. It lasts until `init`
   * returns. */
  const char *payload;
  size_t payloadSize;
  /** The tensors that the delegate owns. Their memory lasts until `destroy`.
   * One that several regions use is at one address, so can be repacked once. */
  const GraftTensor *constants;
  size_t numConstants;
  /** The same for all regions of an instance, and for no other that is alive.
   */
  const void *instance;
  /** Which step of the program it is. */
  size_t step;
  /** That of every tensor. */
  int32_t device;
} GraftRegionInfo;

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
  /** Gives memory on the device that is aligned to 256 bytes and serves until
   *  the region's work is done, or NULL. Call it at most once in a run. */
  void *(*getWorkspace)(const struct GraftRegionCall *call, size_t bytes);
} GraftRegionCall;

/** No function may call into the instance that it serves. */
struct GraftDelegate {
  uint32_t abiVersion;
  const char *name;
  void *user;
  /** Nonzero if the delegate can run here, on tensors of that `device`. */
  int (*available)(void *user, int32_t device);
  /** Prepares one region, each time that an instance is created. */
  GraftStatus (*init)(void *user, const GraftRegionInfo *info, void **region);
  GraftStatus (*execute)(void *user, void *region, const GraftRegionCall *call);
  void (*destroy)(void *user, void *region);
  /** Nonzero if `execute` only queues work on the call's stream, so that a CUDA
   *  graph may repeat it. Its first run for given sizes is never recorded. */
  int32_t isRecordable;
};

/** A native delegate's library exports this. */
GRAFT_API const GraftDelegate *graftGetDelegate(void);

#ifdef __cplusplus
}
#endif

#endif /* GRAFT_C_DELEGATE_H */
