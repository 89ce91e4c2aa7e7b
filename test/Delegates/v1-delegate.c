/* Multiplies a float32 vector by a weight, as a delegate of the first release
 * would. It is built against the frozen headers of test/versions/v1. */

#include "graft-c/DelegateCompiler.h"

#include <string.h>

static const char *claim(const GraftOp *op, const char *target) {
  int takes = !strcmp(op->name, "binary.mul") && op->result->rank == 1 &&
              op->result->dtype == GRAFT_FLOAT32 &&
              !op->operands[0]->isConstant && !op->operands[0]->producer &&
              op->operands[1]->isConstant;
  return takes ? NULL : "it only scales";
}

static GraftStatus serialize(const GraftRegion *region,
                             void (*write)(void *, const char *, size_t),
                             void *sink) {
  write(sink, "scale", 5);
  return region->numOps == 1 && region->numConstants == 1 &&
                 region->numInputs == 1
             ? GRAFT_OK
             : GRAFT_ERROR_DELEGATE;
}

static int available(void *user, int32_t device) {
  return device == GRAFT_HOST;
}

static GraftStatus init(void *user, const GraftRegionInfo *info,
                        void **region) {
  *region = info->constants[0].data;
  return info->payloadSize == 5 && !memcmp(info->payload, "scale", 5)
             ? GRAFT_OK
             : GRAFT_ERROR_DELEGATE;
}

static GraftStatus execute(void *user, void *region,
                           const GraftRegionCall *call) {
  const GraftTensor *input = call->inputs;
  const GraftTensor *result = call->getResult(call, 0, input->sizes, 1);
  if (!result || call->numSizes)
    return GRAFT_ERROR_DELEGATE;
  for (int64_t at = 0; at < input->sizes[0]; ++at)
    ((float *)result->data)[at] =
        ((const float *)input->data)[at] * ((const float *)region)[at];
  return GRAFT_OK;
}

static void destroy(void *user, void *region) {}

const GraftDelegateCompiler *graftGetDelegateCompiler(void) {
  static const GraftDelegateCompiler compiler = {GRAFT_DELEGATE_ABI_VERSION,
                                                 claim, serialize};
  return &compiler;
}

const GraftDelegate *graftGetDelegate(void) {
  static const GraftDelegate delegate = {GRAFT_DELEGATE_ABI_VERSION,
                                         "v1",
                                         NULL,
                                         available,
                                         init,
                                         execute,
                                         destroy,
                                         0};
  return &delegate;
}
