/* Opens the runtime with RTLD_LOCAL, as a host in another language does. */

#include "graft-c/Runtime.h"

#include <dlfcn.h>
#include <stdio.h>

#define FIND(name) ((__typeof__(name) *)dlsym(runtime, #name))

/* The arguments are the runtime, and a program with no input. */
int main(int argc, char **argv) {
  static char bytes[1 << 16];
  void *runtime = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
  FILE *file = runtime ? fopen(argv[2], "rb") : NULL;
  if (!file)
    return 2;
  size_t size = fread(bytes, 1, sizeof(bytes), file);
  fclose(file);
  GraftProgram *program = NULL;
  GraftInstance *instance = NULL;
  GraftCall call = {0};
  int failed = FIND(graftProgramLoad)(bytes, size, &program) ||
               FIND(graftInstanceCreate)(program, 0, &call, NULL, 0, &instance);
  puts(failed ? FIND(graftGetLastError)() : "ready");
  return failed;
}
