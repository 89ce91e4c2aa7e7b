/* Streams the greedy continuation of a prompt, from a folder that
 * Generator.save_pretrained wrote: generate FOLDER MAX_NEW_TOKENS ID...
 *
 * The model is a decoder, compiled for the CPU with a batch size of 1. */

#include "graft-c/Runtime.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MaxPath = 4096, MaxStopTokens = 64 };

/** An entry point. Its last two inputs are the ids and their first slot. */
typedef struct Step {
  GraftInstance *instance;
  GraftTensor *inputs;
  size_t numInputs;
} Step;

static void fail(const char *subject, const char *problem) {
  fprintf(stderr, "generate: %s: %s\n", subject, problem);
  exit(1);
}

static void check(GraftStatus status) {
  if (status != GRAFT_OK)
    fail("error", graftGetLastError());
}

/** The result lasts until the next call. */
static const char *joinPath(const char *folder, const char *name) {
  static char path[MaxPath];
  if (snprintf(path, sizeof path, "%s/%s", folder, name) >= MaxPath)
    fail(folder, "the path is too long");
  return path;
}

/** Gives the bytes and a final zero, for the caller to free. */
static char *readFile(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  long end = file && !fseek(file, 0, SEEK_END) ? ftell(file) : -1;
  char *bytes = end < 0 ? NULL : calloc((size_t)end + 1, 1);
  if (!bytes || fseek(file, 0, SEEK_SET))
    fail(path, strerror(errno));
  *size = fread(bytes, 1, (size_t)end, file);
  fclose(file);
  return bytes;
}

/** Reads the integer, or the list of them, at the first such key of a JSON
 *  file, and gives how many there are. */
static size_t readNumbers(const char *path, const char *quotedKey,
                          int64_t *numbers, size_t most) {
  size_t size, count = 0;
  char *text = readFile(path, &size), *next = strstr(text, quotedKey);
  for (next = next ? next + strlen(quotedKey) : text + size; count < most;) {
    next += strspn(next, ":[, \t\r\n");
    if (!isdigit((unsigned char)*next))
      break;
    numbers[count++] = strtoll(next, &next, 10);
  }
  free(text);
  return count;
}

static int64_t readSetting(const char *folder, const char *quotedKey) {
  int64_t number;
  if (!readNumbers(joinPath(folder, "graft.json"), quotedKey, &number, 1))
    fail(quotedKey, "it is not in graft.json");
  return number;
}

static int64_t parseCount(const char *word) {
  char *end;
  int64_t number = strtoll(word, &end, 10);
  if (end == word || *end || number < 0)
    fail(word, "it must be a whole number");
  return number;
}

/** Steps that are bound to the same weights share the cache, and a sibling
 *  lends its packed weights. */
static Step openStep(const GraftProgram *program, const char *name,
                     GraftWeights *weights, const GraftInstance *sibling) {
  Step step = {0};
  for (size_t at = 0; at < graftProgramGetNumEntries(program); ++at) {
    GraftProgram *entry;
    check(graftProgramGetEntry(program, at, &entry));
    if (!strcmp(graftProgramGetName(entry), name)) {
      step.numInputs = graftProgramGetNumInputs(entry);
      step.inputs = calloc(step.numInputs, sizeof(GraftTensor));
      check(graftWeightsBind(weights, entry, step.inputs));
      GraftCall call = {.inputs = step.inputs,
                        .numInputs = step.numInputs,
                        .sibling = sibling};
      check(graftInstanceCreate(entry, 0, &call, NULL, 0, &step.instance));
    }
    graftProgramDestroy(entry);
    if (step.instance)
      return step;
  }
  fail(name, "the program has no such entry point");
  return step;
}

static void closeStep(Step *step) {
  graftInstanceDestroy(step->instance);
  free(step->inputs);
}

typedef struct Prediction {
  int64_t best;
  float *logits;
} Prediction;

static GraftStatus allocateResult(void *user, size_t position,
                                  GraftTensor *layout) {
  Prediction *prediction = user;
  if (position == 1 && !prediction->logits)
    prediction->logits = malloc((size_t)layout->sizes[1] * sizeof(float));
  layout->data = position ? (void *)prediction->logits : &prediction->best;
  return layout->data ? GRAFT_OK : GRAFT_ERROR_MEMORY;
}

/** Puts `count` tokens in the cache's slots from `start`. */
static void run(Step *step, int64_t *ids, int64_t count, int64_t start,
                Prediction *prediction) {
  int64_t sizes[] = {1, count};
  GraftTensor *arguments = step->inputs + step->numInputs - 2;
  arguments[0] = (GraftTensor){ids, sizes, NULL, 2, GRAFT_INT64, GRAFT_HOST};
  arguments[1] = (GraftTensor){&start, NULL, NULL, 0, GRAFT_INT64, GRAFT_HOST};
  GraftCall call = {.inputs = step->inputs,
                    .numInputs = step->numInputs,
                    .allocateResult = allocateResult,
                    .user = prediction};
  check(graftInstanceRun(step->instance, &call));
}

static int contains(const int64_t *numbers, size_t count, int64_t wanted) {
  for (size_t at = 0; at < count; ++at)
    if (numbers[at] == wanted)
      return 1;
  return 0;
}

int main(int argc, char **argv) {
  if (argc < 4) {
    fprintf(stderr, "usage: generate FOLDER MAX_NEW_TOKENS ID...\n");
    return 2;
  }
  const char *folder = argv[1];
  int64_t remaining = parseCount(argv[2]), length = argc - 3;
  int64_t capacity = readSetting(folder, "\"max_length\"");
  int64_t chunk = readSetting(folder, "\"chunk\""), stops[MaxStopTokens];
  size_t numStops = readNumbers(joinPath(folder, "generation_config.json"),
                                "\"eos_token_id\"", stops, MaxStopTokens);
  if (readSetting(folder, "\"batch_size\"") != 1 ||
      readSetting(folder, "\"max_source_length\""))
    fail(folder, "this example takes only a decoder with a batch size of 1");
  if (length >= capacity)
    fail(folder, "the prompt leaves no room within max_length");
  int64_t *prompt = calloc((size_t)length, sizeof(int64_t));
  for (int64_t at = 0; at < length; ++at)
    prompt[at] = parseCount(argv[at + 3]);

  size_t size;
  char *bytes = readFile(joinPath(folder, "model.graft"), &size);
  GraftProgram *program;
  check(graftProgramLoad(bytes, size, &program));
  free(bytes);
  if (strcmp(graftProgramGetTarget(program), "cpu") != 0)
    fail(folder, "this example takes only a program for the CPU");
  GraftWeights *weights;
  check(graftWeightsOpen(program, 0, joinPath(folder, "weights.safetensors"),
                         &weights));
  Step decode = openStep(program, "decode", weights, NULL);
  // A recurrent model reads its prompt a token at a time.
  Step prefill = openStep(program, chunk > 1 ? "prefill" : "decode", weights,
                          decode.instance);

  Prediction prediction = {0};
  for (int64_t start = 0; start < length; start += chunk) {
    int64_t count = length - start < chunk ? length - start : chunk;
    run(count > 1 ? &prefill : &decode, prompt + start, count, start,
        &prediction);
  }
  while (remaining--) {
    int64_t token = prediction.best;
    printf("%" PRId64 "\n", token);
    fflush(stdout);
    if (!remaining || length + 1 == capacity ||
        contains(stops, numStops, token))
      break;
    run(&decode, &token, 1, length++, &prediction);
  }

  closeStep(&prefill);
  closeStep(&decode);
  graftWeightsDestroy(weights);
  graftProgramDestroy(program);
  free(prediction.logits);
  free(prompt);
  return 0;
}
