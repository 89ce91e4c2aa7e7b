//===- WarpOps.cpp - ldmatrix and mma.sync, as PTX defines them -----------===//
//
// The layouts are those of the PTX manual's "Matrix Fragments for mma.m16n8k16
// with floating point type", "for mma.m16n8k8" and "for mma.m16n8k32". A lane
// is the member `lane % 4` of the group `lane / 4`.
//
//===----------------------------------------------------------------------===//

#include "WarpOps.h"

#include <cstring>

using namespace graft;
using namespace graft::sim;
using Words = std::array<uint32_t *, kWarpSize>;

template <typename To, typename From>
static To castBits(From from) {
  To to;
  std::memcpy(&to, &from, sizeof(to));
  return to;
}

float sim::decodeBF16(uint16_t bits) {
  return castBits<float>(uint32_t{bits} << 16);
}

float sim::decodeF16(uint16_t bits) {
  uint32_t moved = (bits & 0x7fffU) << 13;
  // Scaling mends the exponent's bias, for subnormal numbers too.
  float size = (bits & 0x7c00) == 0x7c00 ? castBits<float>(moved | 0x7f800000U)
                                         : castBits<float>(moved) * 0x1p112F;
  return bits & 0x8000 ? -size : size;
}

float sim::decodeTF32(uint32_t bits) {
  return castBits<float>(bits & ~0x1fffU);
}

/// Lane `8 * m + r` has given row `r` of matrix `m`. A lane gets, of each
/// matrix, the elements `2 * member` and the next of the row `group`.
static void loadMatrices(const Words &words, bool transposes) {
  uint16_t matrices[4][8][8];
  for (size_t lane = 0; lane < kWarpSize; ++lane)
    std::memcpy(matrices[lane / 8][lane % 8], words[lane], 16);
  for (size_t lane = 0; lane < kWarpSize; ++lane) {
    for (size_t number = 0; number < 4; ++number) {
      auto get = [&](size_t column) -> uint32_t {
        return transposes ? matrices[number][column][lane / 4]
                          : matrices[number][lane / 4][column];
      };
      words[lane][number] = get(lane % 4 * 2) | get(lane % 4 * 2 + 1) << 16;
    }
  }
}

static void multiply(WarpOp op, const Words &words) {
  float a[16][16] = {}, b[16][8] = {};
  for (size_t lane = 0; lane < kWarpSize; ++lane) {
    size_t group = lane / 4, member = lane % 4;
    const uint32_t *own = words[lane];
    if (op == WarpOp::MultiplyTF32) {
      for (size_t i = 0; i < 4; ++i)
        a[group + i % 2 * 8][member + i / 2 * 4] = decodeTF32(own[i]);
      for (size_t i = 0; i < 2; ++i)
        b[member + i * 4][group] = decodeTF32(own[4 + i]);
      continue;
    }
    auto get = [&](size_t i) {
      auto bits = static_cast<uint16_t>(own[i / 2] >> (i % 2 * 16));
      return op == WarpOp::MultiplyF16 ? decodeF16(bits) : decodeBF16(bits);
    };
    for (size_t i = 0; i < 8; ++i)
      a[group + (i & 2) * 4][member * 2 + (i & 1) + (i & 4) * 2] = get(i);
    for (size_t i = 0; i < 4; ++i)
      b[member * 2 + (i & 1) + (i & 2) * 4][group] = get(8 + i);
  }
  float products[16][8] = {};
  for (size_t row = 0; row < 16; ++row)
    for (size_t step = 0; step < 16; ++step)
      for (size_t column = 0; column < 8; ++column)
        products[row][column] += a[row][step] * b[step][column];
  for (size_t lane = 0; lane < kWarpSize; ++lane)
    for (size_t i = 0; i < 4; ++i)
      words[lane][i] = castBits<uint32_t>(
          castBits<float>(words[lane][6 + i]) +
          products[lane / 4 + (i & 2) * 4][lane % 4 * 2 + (i & 1)]);
}

static void multiplyBytes(const Words &words) {
  int8_t a[16][32];
  uint8_t b[8][32];
  for (size_t lane = 0; lane < kWarpSize; ++lane) {
    size_t group = lane / 4, first = lane % 4 * 4;
    for (size_t i = 0; i < 4; ++i)
      std::memcpy(&a[group + i % 2 * 8][first + i / 2 * 16], words[lane] + i,
                  4);
    for (size_t i = 0; i < 2; ++i)
      std::memcpy(&b[group][first + i * 16], words[lane] + 4 + i, 4);
  }
  for (size_t lane = 0; lane < kWarpSize; ++lane) {
    for (size_t i = 0; i < 4; ++i) {
      uint32_t sum = words[lane][6 + i];
      for (size_t step = 0; step < 32; ++step)
        sum +=
            a[lane / 4 + (i & 2) * 4][step] * b[lane % 4 * 2 + (i & 1)][step];
      words[lane][i] = sum;
    }
  }
}

void sim::runWarpOp(WarpOp op, const Words &words) {
  if (op == WarpOp::LoadMatrices || op == WarpOp::LoadTransposed)
    loadMatrices(words, op == WarpOp::LoadTransposed);
  else if (op == WarpOp::MultiplyBytes)
    multiplyBytes(words);
  else
    multiply(op, words);
}
