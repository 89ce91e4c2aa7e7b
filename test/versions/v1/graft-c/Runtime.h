/*===- Runtime.h - Loads and runs compiled programs ---------------*- C -*-===*\
 *
 * A program is a parsed .graft file. An instance is a program made ready on one
 * device for one set of frozen inputs. The file holds native code, so trust it
 * as you would a shared library.
 *
\*===----------------------------------------------------------------------===*/

#ifndef GRAFT_C_RUNTIME_H
#define GRAFT_C_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GRAFT_API __attribute__((visibility("default")))

typedef enum GraftStatus {
  GRAFT_OK = 0,
  /** The file is damaged, or of a newer version. */
  GRAFT_ERROR_ARTIFACT = 1,
  /** An input has the wrong type, shape or device, or breaks a guard. */
  GRAFT_ERROR_ARGUMENT = 2,
  /** An input is right but for its strides or alignment. */
  GRAFT_ERROR_LAYOUT = 3,
  /** An input that is written shares memory with another. */
  GRAFT_ERROR_OVERLAP = 4,
  /** A kernel met an index out of range. */
  GRAFT_ERROR_INDEX = 5,
  /** The device is missing, or reported a failure. */
  GRAFT_ERROR_DEVICE = 6,
  GRAFT_ERROR_DELEGATE = 7,
  GRAFT_ERROR_MEMORY = 8,
  /** One of the program's own checks failed, such as an `assert`. */
  GRAFT_ERROR_CHECK = 9,
  /** Weights cannot be read, are damaged, or do not fit the program. */
  GRAFT_ERROR_FILE = 10
} GraftStatus;

typedef enum GraftDType {
  GRAFT_BOOL = 0,
  GRAFT_INT8 = 1,
  GRAFT_INT16 = 2,
  GRAFT_INT32 = 3,
  GRAFT_INT64 = 4,
  GRAFT_UINT8 = 5,
  GRAFT_UINT16 = 6,
  GRAFT_UINT32 = 7,
  GRAFT_UINT64 = 8,
  GRAFT_FLOAT16 = 9,
  GRAFT_BFLOAT16 = 10,
  GRAFT_FLOAT32 = 11,
  GRAFT_FLOAT64 = 12,
  GRAFT_COMPLEX64 = 13,
  GRAFT_COMPLEX128 = 14
} GraftDType;

/** The `device` of memory that the CPU addresses. A GPU's is its ordinal. */
#define GRAFT_HOST (-1)

/** A run-time scalar is an int64 of rank zero on the host. */
typedef struct GraftTensor {
  /** On CUDA, and in its simulator, this must be a multiple of 16. */
  void *data;
  const int64_t *sizes;
  /** In elements. NULL means row-major. */
  const int64_t *strides;
  int32_t rank;
  int32_t dtype;
  int32_t device;
} GraftTensor;

typedef struct GraftProgram GraftProgram;
typedef struct GraftInstance GraftInstance;
typedef struct GraftWeights GraftWeights;
typedef struct GraftDelegate GraftDelegate;

/** Where the runtime gets its own memory on a GPU. */
typedef struct GraftAllocator {
  /** Gives memory aligned to 256 bytes and usable on the call's stream, or
   * NULL. */
  void *(*allocate)(void *user, size_t bytes);
  /** Called once no work uses the memory, perhaps as late as the destruction of
   *  the last instance that shares this one's weights. */
  void (*release)(void *user, void *memory);
  void *user;
} GraftAllocator;

/** One call. Zero it before filling it in. */
typedef struct GraftCall {
  /** Every input in order. Only creating an instance reads the frozen ones, and
   *  only running one reads the rest. */
  const GraftTensor *inputs;
  size_t numInputs;
  /** Gives the memory of a result, which the caller then owns, in the layout
   *  asked for. It returns GRAFT_OK and sets `layout->data`. */
  GraftStatus (*allocateResult)(void *user, size_t position,
                                GraftTensor *layout);
  void *user;
  /** The CUstream that work is queued on. A call waits only to read the
   *  condition of a branch, a loop or a check, to get more memory, or if the
   * last call had another stream. */
  void *stream;
  /** If not NULL, receives the sizes that the signature says are reported. */
  int64_t *reportedSizes;
  /** If not NULL, each step is waited for and its time is added here. */
  double *stepSeconds;
  /** The most threads for the CPU; zero for OpenMP's default. */
  int32_t threads;
  /** Read when an instance is created. NULL stands for the driver's. */
  const GraftAllocator *allocator;
  /** Read when an instance is created. If not NULL, an instance of another
   * entry point with the same frozen contents, whose packed weights are shared.
   */
  const GraftInstance *sibling;
} GraftCall;

/** What went wrong in this thread's last call that failed. */
GRAFT_API const char *graftGetLastError(void);

/** Parses and checks a .graft file. It touches no device, and keeps a copy. */
GRAFT_API GraftStatus graftProgramLoad(const void *bytes, size_t size,
                                       GraftProgram **program);
/** Loading gives the first of a file's entry points. They share their state if
 *  each is passed the same memory for the inputs that have the same path. */
GRAFT_API size_t graftProgramGetNumEntries(const GraftProgram *program);
/** Gives a program that is destroyed apart from the one that it came from. */
GRAFT_API GraftStatus graftProgramGetEntry(const GraftProgram *program,
                                           size_t position,
                                           GraftProgram **entry);
GRAFT_API const char *graftProgramGetName(const GraftProgram *program);
/** Instances stay usable. */
GRAFT_API void graftProgramDestroy(GraftProgram *program);
/** "cpu", "cuda" or "cuda-sim". */
GRAFT_API const char *graftProgramGetTarget(const GraftProgram *program);
/** JSON that describes the arguments, the results and the steps. */
GRAFT_API const char *graftProgramGetSignature(const GraftProgram *program);
GRAFT_API size_t graftProgramGetNumInputs(const GraftProgram *program);
/** The row-major bytes that the file holds for an input, or NULL. */
GRAFT_API const void *graftProgramGetInitialValue(const GraftProgram *program,
                                                  size_t input, size_t *size);

/** Maps a safetensors file, an index of shards or a folder, which must not
 * change while it is open. With a NULL `path`, only what the program embeds has
 * a value. `device` is as for graftInstanceCreate. */
GRAFT_API GraftStatus graftWeightsOpen(const GraftProgram *program,
                                       int32_t device, const char *path,
                                       GraftWeights **weights);
/** Fills in each of an entry point's inputs that is state, and leaves the
 *  arguments. Entry points that are bound to the same weights share the state.
 */
GRAFT_API GraftStatus graftWeightsBind(GraftWeights *weights,
                                       const GraftProgram *entry,
                                       GraftTensor *inputs);
/** Frees the state, so it follows the last use of the instances. */
GRAFT_API void graftWeightsDestroy(GraftWeights *weights);

/** Loads the kernels on `device` and packs the frozen inputs of `call`, which
 *  must stay unchanged for as long as the instance lives. One that the
 *  signature calls consumed may be freed, if later calls give it NULL data. */
GRAFT_API GraftStatus graftInstanceCreate(const GraftProgram *program,
                                          int32_t device, const GraftCall *call,
                                          const GraftDelegate *delegates,
                                          size_t numDelegates,
                                          GraftInstance **instance);
GRAFT_API void graftInstanceDestroy(GraftInstance *instance);
/** Calls on one instance take turns. On a GPU, an index out of range is
 *  reported by the next call or by graftInstanceCheck. */
GRAFT_API GraftStatus graftInstanceRun(GraftInstance *instance,
                                       const GraftCall *call);
/** Waits for the last call's work, and reports what went wrong in it. */
GRAFT_API GraftStatus graftInstanceCheck(GraftInstance *instance);
/** Describes the result of a step of the initializer, such as a packed weight.
 *  It lasts as long as the instance. Its data is NULL if no call reads it. */
GRAFT_API GraftStatus graftInstanceGetConstant(const GraftInstance *instance,
                                               size_t step,
                                               GraftTensor *constant);

#ifdef __cplusplus
}
#endif

#endif /* GRAFT_C_RUNTIME_H */
