/* The most arithmetic, and the fastest reading of memory, that one thread gets.
 * Several threads call these at once. */

#include <stddef.h>
#include <stdint.h>

#ifdef __AVX512F__
enum { VectorBytes = 64 };
#else
enum { VectorBytes = 32 };
#endif
enum { Chains = 12, Streams = 8, Ahead = 32 };

typedef float Floats __attribute__((vector_size(VectorBytes)));
typedef uint32_t Words __attribute__((vector_size(VectorBytes)));

/* Gives the number of operations. */
double multiplyAndAdd(int64_t rounds, float factor, float *result) {
  Floats sums[Chains];
  for (int chain = 0; chain < Chains; ++chain)
    sums[chain] = (Floats){(float)chain};
  for (int64_t round = 0; round < rounds; ++round)
    for (int chain = 0; chain < Chains; ++chain)
      sums[chain] = sums[chain] * factor + factor;
  for (int chain = 0; chain < Chains; ++chain)
    for (size_t lane = 0; lane < VectorBytes / sizeof(float); ++lane)
      *result += sums[chain][lane];
  return 2.0 * (double)rounds * Chains * VectorBytes / sizeof(float);
}

/* Gives the number of bytes. */
double readMemory(const Words *memory, size_t bytes, uint32_t *result) {
  size_t length = bytes / VectorBytes / Streams;
  Words sum = {0};
  for (size_t step = 0; step < length; ++step)
    for (size_t stream = 0; stream < Streams; ++stream) {
      __builtin_prefetch(memory + stream * length + step + Ahead);
      sum += memory[stream * length + step];
    }
  for (size_t lane = 0; lane < VectorBytes / sizeof(uint32_t); ++lane)
    *result += sum[lane];
  return (double)(length * Streams * VectorBytes);
}
