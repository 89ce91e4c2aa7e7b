//===- WinogradPoints.h - The points of Winograd's algorithm ----*- C++ -*-===//

#ifndef GRAFT_LIB_CODEGEN_CPU_WINOGRADPOINTS_H
#define GRAFT_LIB_CODEGEN_CPU_WINOGRADPOINTS_H

#include "llvm/ADT/SmallVector.h"

namespace graft {

/// F(m, 3) evaluates polynomials at m + 2 points: zero, then each of these and
/// its negative, then infinity. For F(4, 3) they are exact in binary, and give
/// a fraction of the error that 1 and 2 would.
inline llvm::SmallVector<double> getWinogradPoints(int64_t tile) {
  return tile == 2 ? llvm::SmallVector<double>{1}
                   : llvm::SmallVector<double>{0.625, 1.5};
}

} // namespace graft

#endif // GRAFT_LIB_CODEGEN_CPU_WINOGRADPOINTS_H
