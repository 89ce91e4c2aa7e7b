//===- WarpOps.h - ldmatrix and mma.sync, as PTX defines them ---*- C++ -*-===//

#ifndef GRAFT_LIB_SIMULATOR_WARPOPS_H
#define GRAFT_LIB_SIMULATOR_WARPOPS_H

#include "graft/Simulator/Hooks.h"

#include <array>

namespace graft::sim {

inline constexpr uint32_t kWarpSize = 32;

/// Replaces each lane's operands with its results.
void runWarpOp(WarpOp op, const std::array<uint32_t *, kWarpSize> &words);

float decodeF16(uint16_t bits);
float decodeBF16(uint16_t bits);
/// Drops the bits that a tensor core ignores.
float decodeTF32(uint32_t bits);

} // namespace graft::sim

#endif // GRAFT_LIB_SIMULATOR_WARPOPS_H
