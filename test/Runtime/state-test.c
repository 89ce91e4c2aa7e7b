/* Drives the program of state.mlir, and prints its state after each step. */

#include "graft-c/Runtime.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { Slots = 1 << 20, Slot = 70000 };

static void check(GraftStatus status) {
  if (status != GRAFT_OK) {
    puts(graftGetLastError());
    exit(1);
  }
}

/* Counts the pages that are in memory for this process alone. */
static int countOwnPages(const void *data, size_t bytes) {
  size_t size = sysconf(_SC_PAGESIZE);
  int count = 0, map = open("/proc/self/pagemap", O_RDONLY);
  for (size_t at = 0; at < bytes; at += size) {
    uint64_t entry = 0;
    off_t offset = ((uintptr_t)data + at) / size * sizeof(entry);
    if (pread(map, &entry, sizeof(entry), offset) < 0)
      return -1;
    count += entry >> 56 & 1;
  }
  close(map);
  return count;
}

static void show(const char *label, const GraftTensor *inputs) {
  const float *cache = inputs[0].data, *level = inputs[1].data;
  printf("%s: cache %g, level %g, pages %d\n", label, cache[Slot], level[3],
         countOwnPages(cache, Slots * sizeof(float)));
}

int main(int argc, char **argv) {
  static char bytes[1 << 20];
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!file)
    return 1;
  GraftProgram *program = NULL;
  check(
      graftProgramLoad(bytes, fread(bytes, 1, sizeof(bytes), file), &program));
  fclose(file);

  _Alignas(16) int64_t slots[] = {Slot, Slot, Slot, Slot}, count = 4;
  GraftTensor inputs[3] = {
      [2] = {slots, &count, NULL, 1, GRAFT_INT64, GRAFT_HOST}};
  GraftCall call = {.inputs = inputs, .numInputs = 3};
  GraftWeights *weights = NULL;
  GraftInstance *instance = NULL;
  check(graftWeightsOpen(program, 0, NULL, &weights));
  check(graftWeightsBind(weights, program, inputs));
  check(graftInstanceCreate(program, 0, &call, NULL, 0, &instance));
  graftProgramDestroy(program);
  for (int round = 0; round < 2; ++round) {
    show("empty", inputs);
    check(graftInstanceRun(instance, &call));
    check(graftInstanceCheck(instance));
    show("written", inputs);
    check(graftWeightsReset(weights));
  }
  graftInstanceDestroy(instance);
  graftWeightsDestroy(weights);
  return 0;
}
