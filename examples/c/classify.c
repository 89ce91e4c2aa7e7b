/* Runs a CPU program whose last input is one row of floats, and whose others
 * are weights: classify MODEL.graft WEIGHTS NUMBER... */

#include "graft-c/Runtime.h"

#include <stdio.h>
#include <stdlib.h>

enum { MaxBytes = 1 << 24, MaxValues = 1024 };

static void check(GraftStatus status) {
  if (status != GRAFT_OK) {
    fprintf(stderr, "%s\n", graftGetLastError());
    exit(1);
  }
}

static GraftStatus allocateResult(void *result, size_t position,
                                  GraftTensor *layout) {
  static float scores[MaxValues];
  layout->data = scores;
  *(GraftTensor *)result = *layout;
  return position == 0 && layout->rank == 2 && layout->sizes[1] <= MaxValues
             ? GRAFT_OK
             : GRAFT_ERROR_MEMORY;
}

int main(int argc, char **argv) {
  static char bytes[MaxBytes];
  FILE *file = argc > 3 && argc < MaxValues ? fopen(argv[1], "rb") : NULL;
  if (!file) {
    fprintf(stderr, "usage: classify MODEL.graft WEIGHTS NUMBER...\n");
    return 2;
  }
  GraftProgram *program;
  check(graftProgramLoad(bytes, fread(bytes, 1, MaxBytes, file), &program));
  fclose(file);

  size_t count = graftProgramGetNumInputs(program);
  GraftTensor *inputs = calloc(count, sizeof(GraftTensor)), result;
  GraftWeights *weights;
  check(graftWeightsOpen(program, 0, argv[2], &weights));
  check(graftWeightsBind(weights, program, inputs));

  float row[MaxValues];
  int64_t sizes[] = {1, argc - 3};
  for (int at = 3; at < argc; ++at)
    row[at - 3] = strtof(argv[at], NULL);
  inputs[count - 1] =
      (GraftTensor){row, sizes, NULL, 2, GRAFT_FLOAT32, GRAFT_HOST};

  GraftCall call = {.inputs = inputs,
                    .numInputs = count,
                    .allocateResult = allocateResult,
                    .user = &result};
  GraftInstance *instance;
  check(graftInstanceCreate(program, 0, &call, NULL, 0, &instance));
  check(graftInstanceRun(instance, &call));
  for (int64_t at = 0; at < result.sizes[1]; ++at)
    printf("%g\n", ((float *)result.data)[at]);

  graftInstanceDestroy(instance);
  graftWeightsDestroy(weights);
  graftProgramDestroy(program);
  free(inputs);
  return 0;
}
