/*===- DelegateCompiler.h - How a delegate claims ops -------------*- C -*-===*\
 *
 * A native delegate is a shared library named libGraftDelegate-NAME.so. It
 * exports graftGetDelegateCompiler, which the compiler calls, and
 * graftGetDelegate of Delegate.h, which the runtime calls.
 *
\*===----------------------------------------------------------------------===*/

#ifndef GRAFT_C_DELEGATECOMPILER_H
#define GRAFT_C_DELEGATECOMPILER_H

#include "graft-c/Delegate.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A size that is known only at run time. */
#define GRAFT_DYNAMIC (-1)

typedef struct GraftOp GraftOp;

/** A tensor that a typed op takes or gives. */
typedef struct GraftValue {
  const int64_t *sizes;
  /** Typical sizes, which are the sizes themselves where those are known. */
  const int64_t *hints;
  int32_t rank;
  int32_t dtype;
  /** Nonzero for a weight that the delegate would own. */
  int32_t isConstant;
  int32_t numUses;
  /** The op that gives it, if this delegate has claimed that op. */
  const GraftOp *producer;
  /** Nonzero if the runtime is sure to pass it, or ask for it, row-major. */
  int32_t isRowMajor;
} GraftValue;

typedef struct GraftAttribute {
  const char *name;
  const double *numbers;
  size_t count;
} GraftAttribute;

/** A typed op of the graft dialect. */
struct GraftOp {
  /** Such as "linear" or "convolution". A kind follows a dot: "unary.relu". */
  const char *name;
  const GraftValue *const *operands;
  size_t numOperands;
  const GraftValue *result;
  /** A product or a convolution has "tf32" if a GPU may use that for f32. */
  const GraftAttribute *attributes;
  size_t numAttributes;
};

/** Ops in an order in which they can run. One tensor is one pointer. The three
 *  lists are in the order of the tensors that the runtime passes. */
typedef struct GraftRegion {
  const GraftOp *const *ops;
  size_t numOps;
  const GraftValue *const *constants;
  size_t numConstants;
  const GraftValue *const *inputs;
  size_t numInputs;
  const GraftValue *const *outputs;
  size_t numOutputs;
} GraftRegion;

/** Pointers that a function is given last until it returns. */
typedef struct GraftDelegateCompiler {
  uint32_t abiVersion;
  /** NULL takes the op. Otherwise it is the reason not to, which must last
   * until the next call. Ops come in order. `target` is as
   * graftProgramGetTarget's. An op's producer may end up in another region, or
   * with the host. */
  const char *(*claim)(const GraftOp *op, const char *target);
  /** Describes a region for `init`, by calling `write` any number of times. If
   * it fails, Graft compiles the region itself. */
  GraftStatus (*serialize)(const GraftRegion *region,
                           void (*write)(void *sink, const char *bytes,
                                         size_t size),
                           void *sink);
} GraftDelegateCompiler;

GRAFT_API const GraftDelegateCompiler *graftGetDelegateCompiler(void);

#ifdef __cplusplus
}
#endif

#endif /* GRAFT_C_DELEGATECOMPILER_H */
