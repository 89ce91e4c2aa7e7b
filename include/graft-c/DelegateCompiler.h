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

/** A typed op of the graft dialect, or see GRAFT_TAKES_OPERATORS. */
struct GraftOp {
  /** Such as "linear" or "convolution". A kind follows a dot: "unary.relu". */
  const char *name;
  const GraftValue *const *operands;
  size_t numOperands;
  const GraftValue *result;
  /** A product or a convolution has "tf32" if a GPU may use that for f32.
   * An op has "measured" if tuning will time it. */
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

typedef enum GraftSizeKind {
  GRAFT_SIZE_CONSTANT = 0,
  GRAFT_SIZE_SYMBOL = 1,
  GRAFT_SIZE_ADD = 2,
  GRAFT_SIZE_MUL = 3,
  GRAFT_SIZE_FLOORDIV = 4,
  GRAFT_SIZE_MOD = 5,
  GRAFT_SIZE_MIN = 6,
  GRAFT_SIZE_MAX = 7
} GraftSizeKind;

/** An expression over an entry point's size symbols. Equal expressions are one
 *  pointer. */
typedef struct GraftSize {
  int32_t kind;
  /** A constant's value, or a symbol's number. */
  int64_t number;
  /** The operands of the other kinds. */
  const struct GraftSize *lhs, *rhs;
  /** A typical value, and one that it never exceeds, which may be INT64_MAX. */
  int64_t hint, maximum;
  /** Such as "2 * s0". */
  const char *text;
} GraftSize;

typedef enum GraftArgumentKind {
  GRAFT_ARGUMENT_NONE = 0,
  /** These three are in `integer`. */
  GRAFT_ARGUMENT_BOOL = 1,
  GRAFT_ARGUMENT_INTEGER = 2,
  GRAFT_ARGUMENT_DTYPE = 3,
  GRAFT_ARGUMENT_REAL = 4,
  /** A string, or the name of a constant such as a device. */
  GRAFT_ARGUMENT_TEXT = 5,
  /** An integer that depends on size symbols. */
  GRAFT_ARGUMENT_SIZE = 6,
  GRAFT_ARGUMENT_TENSOR = 7,
  GRAFT_ARGUMENT_LIST = 8
} GraftArgumentKind;

/** An attribute of a typed op, or an argument of an operator, exactly. */
typedef struct GraftArgument {
  /** NULL for an element of a list. */
  const char *name;
  int32_t kind;
  int64_t integer;
  double real;
  const char *text;
  const GraftSize *size;
  /** One of the op's operands. */
  const GraftValue *tensor;
  const struct GraftArgument *elements;
  size_t numElements;
} GraftArgument;

/** What `claim` and `serialize` may ask about the pointers that they are given.
 *  The answers last as long as those. */
typedef struct GraftQueries {
  /** NULL if the value has no such dimension. */
  const GraftSize *(*getSize)(const GraftValue *value, int32_t dim);
  /** The path of an input of the program, such as "model.cache", or NULL. */
  const char *(*getPath)(const GraftValue *value);
  /** Gives the argument of that name, or NULL. An operator lacks those that
   *  were left to their defaults, and a typed op the flags that are not set. */
  const GraftArgument *(*findArgument)(const GraftOp *op, const char *name);
  /** Gives an argument by its position, or NULL after the last. */
  const GraftArgument *(*getArgument)(const GraftOp *op, size_t position);
  /** Gives a result by its position, or NULL after the last. */
  const GraftValue *(*getResult)(const GraftOp *op, size_t position);
  /** If that output is the new value of a buffer that the delegate owns, gives
   *  the buffer, which is one of `constants`. The output's memory is then the
   *  buffer's own. Otherwise gives NULL. */
  const GraftValue *(*getUpdated)(const GraftRegion *region, size_t output);
  /** Has each run pass the value of a size, and gives its position in
   *  GraftRegionCall's `sizes`. Gives -1 for a size that depends on the data
   *  that this region computes. */
  int64_t (*requestSize)(const GraftRegion *region, const GraftSize *size);
} GraftQueries;

typedef enum GraftCapability {
  /** Typed ops with an attribute that depends on size symbols, such as a
   *  slice's start. Only GraftQueries shows that attribute. */
  GRAFT_TAKES_SIZES = 1,
  /** PyTorch operators that became no typed ops, custom ones among them. Their
   *  names are like "torch.ops.mylib.rotate.default", and their operands are
   *  the tensors among their arguments. They may have several results. */
  GRAFT_TAKES_OPERATORS = 2,
  /** Buffers that the program writes. One that a region owns is among its
   *  `constants`, though not `isConstant`. `serialize` must also accept the
   *  region with such a buffer among its `inputs`. */
  GRAFT_TAKES_STATE = 4
} GraftCapability;

/** A library may export this too. It is called ahead of `claim` and
 *  `serialize`, perhaps more than once, and gives the sum of the delegate's
 *  capabilities. `queries` lasts as long as the process. */
GRAFT_API uint32_t graftConnectDelegateCompiler(const GraftQueries *queries);

#ifdef __cplusplus
}
#endif

#endif /* GRAFT_C_DELEGATECOMPILER_H */
