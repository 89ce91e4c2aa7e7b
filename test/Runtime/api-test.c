/* Drives the program of c-api.mlir through the C API, and prints what happens.
 */

#include "graft-c/Runtime.h"

#include <stdio.h>

static _Alignas(16) float result[4][2];

static GraftStatus allocateResult(void *user, size_t position,
                                  GraftTensor *layout) {
  layout->data = result;
  return layout->sizes[0] <= 4 ? GRAFT_OK : GRAFT_ERROR_MEMORY;
}

static void show(const char *label, GraftStatus status) {
  printf("%s: %d %s\n", label, status,
         status == GRAFT_OK ? "ok" : graftGetLastError());
}

static GraftProgram *load(const char *path) {
  static char bytes[1 << 20];
  FILE *file = fopen(path, "rb");
  if (!file)
    return NULL;
  size_t size = fread(bytes, 1, sizeof(bytes), file);
  fclose(file);
  GraftProgram *program = NULL;
  show("truncated", graftProgramLoad(bytes, size / 2, &program));
  show("load", graftProgramLoad(bytes, size, &program));
  return program;
}

int main(int argc, char **argv) {
  GraftProgram *program = argc == 2 ? load(argv[1]) : NULL;
  if (!program)
    return 1;
  _Alignas(16) float weight[2][3] = {{1, 2, 3}, {0, -1, 0}};
  _Alignas(16) float x[5][3] = {{1, 1, 1}, {2, 0, 1}};
  int64_t weightSizes[] = {2, 3}, sizes[] = {2, 3}, strides[] = {1, 2};
  GraftTensor inputs[] = {
      {weight, weightSizes, NULL, 2, GRAFT_FLOAT32, GRAFT_HOST},
      {x, sizes, NULL, 2, GRAFT_FLOAT32, GRAFT_HOST}};
  GraftCall call = {
      .inputs = inputs, .numInputs = 2, .allocateResult = allocateResult};
  GraftInstance *instance = NULL;
  show("create", graftInstanceCreate(program, 0, &call, NULL, 0, &instance));
  graftProgramDestroy(program);

  show("run", graftInstanceRun(instance, &call));
  printf("%g %g %g %g\n", result[0][0], result[0][1], result[1][0],
         result[1][1]);

  show("null", graftInstanceRun(instance, NULL));
  call.numInputs = 1;
  show("count", graftInstanceRun(instance, &call));
  call.numInputs = 2;
  inputs[1].device = 0;
  show("device", graftInstanceRun(instance, &call));
  inputs[1].device = GRAFT_HOST;
  inputs[1].strides = strides;
  show("strides", graftInstanceRun(instance, &call));
  inputs[1].strides = NULL;
  sizes[0] = 5;
  show("memory", graftInstanceRun(instance, &call));
  sizes[0] = 1;
  show("again", graftInstanceRun(instance, &call));
  show("check", graftInstanceCheck(instance));
  graftInstanceDestroy(instance);
  return 0;
}
