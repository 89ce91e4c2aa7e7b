/* Declines each op with a description of it, but for the operator
 * `probe.shift(Tensor x, SymInt by, str fails)`, which adds `by` to a vector of
 * int64. `fails` names the function that is to fail, if any. */

#include "graft-c/DelegateCompiler.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Payload {
  /* The position of `by` among the sizes, or -1 if it is `constant`. */
  int64_t size, constant;
  char fails[16];
} Payload;

static const GraftQueries *queries;
static _Thread_local char text[1024];

#define APPEND(...)                                                            \
  snprintf(text + strlen(text), sizeof(text) - strlen(text), __VA_ARGS__)

static void appendSize(const GraftSize *size) {
  static const char *const names[] = {"",         "s",   "add", "mul",
                                      "floordiv", "mod", "min", "max"};
  APPEND("%s", names[size->kind]);
  if (!size->lhs) {
    APPEND("%" PRId64, size->number);
    return;
  }
  APPEND("(");
  appendSize(size->lhs);
  APPEND(", ");
  appendSize(size->rhs);
  APPEND(")");
}

static void appendValue(const GraftValue *value) {
  const char *path = queries->getPath(value);
  APPEND("%s<", path ? path : "");
  for (int32_t dim = 0; queries->getSize(value, dim); ++dim)
    APPEND("%s%s", dim ? ", " : "", queries->getSize(value, dim)->text);
  APPEND(">");
}

static void appendArgument(const GraftArgument *argument) {
  static const char *const names[] = {"none", "bool", "int",    "dtype", "real",
                                      "text", "size", "tensor", "list"};
  APPEND("%s(", names[argument->kind]);
  if (argument->kind == GRAFT_ARGUMENT_REAL) {
    APPEND("%g", argument->real);
  } else if (argument->text) {
    APPEND("%s", argument->text);
  } else if (argument->size) {
    appendSize(argument->size);
    APPEND(", hint %" PRId64 ", at most %" PRId64, argument->size->hint,
           argument->size->maximum);
  } else if (argument->tensor) {
    appendValue(argument->tensor);
  } else if (argument->kind == GRAFT_ARGUMENT_LIST) {
    for (size_t at = 0; at < argument->numElements; ++at)
      appendArgument(&argument->elements[at]);
  } else if (argument->kind != GRAFT_ARGUMENT_NONE) {
    APPEND("%" PRId64, argument->integer);
  }
  APPEND(")");
}

static const char *claim(const GraftOp *op, const char *target) {
  if (!strcmp(op->name, "torch.ops.probe.shift.default"))
    return NULL;
  text[0] = 0;
  APPEND("%s of %zu", op->name, op->numOperands);
  for (size_t at = 0; queries->getArgument(op, at); ++at) {
    APPEND(" %s=", queries->getArgument(op, at)->name);
    appendArgument(queries->getArgument(op, at));
  }
  APPEND(" gives ");
  for (size_t at = 0; queries->getResult(op, at); ++at)
    appendValue(queries->getResult(op, at));
  return text;
}

static GraftStatus check(const Payload *payload, const char *function) {
  text[0] = 0;
  if (strcmp(payload->fails, function) != 0)
    return GRAFT_OK;
  APPEND("%s was told to fail", function);
  return GRAFT_ERROR_DELEGATE;
}

static GraftStatus serialize(const GraftRegion *region,
                             void (*write)(void *, const char *, size_t),
                             void *sink) {
  if (queries->requestSize(region, queries->getSize(region->outputs[0], 0)) <
      0) {
    snprintf(text, sizeof(text), "its size is not known ahead");
    return GRAFT_ERROR_DELEGATE;
  }
  const GraftArgument *by = queries->findArgument(region->ops[0], "by");
  Payload payload = {by->size ? queries->requestSize(region, by->size) : -1,
                     by->integer, ""};
  snprintf(payload.fails, sizeof(payload.fails), "%s",
           queries->findArgument(region->ops[0], "fails")->text);
  write(sink, (const char *)&payload, sizeof(payload));
  return check(&payload, "serialize");
}

static int available(void *user, int32_t device) { return 1; }

static GraftStatus init(void *user, const GraftRegionInfo *info,
                        void **region) {
  Payload payload;
  memcpy(&payload, info->payload, sizeof(payload));
  if (check(&payload, "init") || !(*region = malloc(sizeof(payload))))
    return GRAFT_ERROR_DELEGATE;
  *(Payload *)*region = payload;
  return GRAFT_OK;
}

static GraftStatus execute(void *user, void *region,
                           const GraftRegionCall *call) {
  const Payload *payload = region;
  int64_t by =
      payload->size < 0 ? payload->constant : call->sizes[payload->size];
  const GraftTensor *sum = call->getResult(call, 0, call->inputs->sizes, 1);
  for (int64_t at = 0; sum && at < sum->sizes[0]; ++at)
    ((int64_t *)sum->data)[at] = ((int64_t *)call->inputs->data)[at] + by;
  return check(payload, "execute");
}

static void destroy(void *user, void *region) { free(region); }

const char *graftGetDelegateError(void) { return text; }

uint32_t graftConnectDelegateCompiler(const GraftQueries *given) {
  queries = given;
  return GRAFT_TAKES_SIZES | GRAFT_TAKES_OPERATORS;
}

const GraftDelegateCompiler *graftGetDelegateCompiler(void) {
  static const GraftDelegateCompiler table = {.abiVersion =
                                                  GRAFT_DELEGATE_ABI_VERSION,
                                              .claim = claim,
                                              .serialize = serialize};
  return &table;
}

const GraftDelegate *graftGetDelegate(void) {
  static const GraftDelegate table = {.abiVersion = GRAFT_DELEGATE_ABI_VERSION,
                                      .name = "probe",
                                      .available = available,
                                      .init = init,
                                      .execute = execute,
                                      .destroy = destroy};
  return &table;
}
