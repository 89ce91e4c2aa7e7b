//===- Constants.h - The memory that an initializer fills -------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_CONSTANTS_H
#define GRAFT_LIB_RUNTIME_CONSTANTS_H

#include "Frame.h"
#include "PackedWeights.h"

#include <map>

namespace graft::runtime {

/// Packed and folded weights. Entry points that compute one in the same way,
/// from the same inputs, can share it.
class Constants {
public:
  /// Places the persistent buffers, and has `run` run each step of the
  /// initializer whose result is neither in `sibling` nor in `saved`, which
  /// may both be null. What only the initializer reads is freed again.
  void compute(const Plan &program, const std::shared_ptr<Device> &device,
               Frame &frame, const Constants *sibling,
               const PackedWeights *saved,
               const std::function<void(size_t step)> &run);

private:
  std::shared_ptr<void> own;
  /// By the kernels and the inputs that gave each.
  std::map<std::string, std::shared_ptr<void>> kept;
};

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_CONSTANTS_H
