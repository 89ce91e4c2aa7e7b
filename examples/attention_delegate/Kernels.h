//===- Kernels.h - Plain loops that stand in for a back end -----*- C++ -*-===//

#ifndef GRAFT_EXAMPLES_ATTENTION_DELEGATE_KERNELS_H
#define GRAFT_EXAMPLES_ATTENTION_DELEGATE_KERNELS_H

#include "graft-c/Runtime.h"

#include <memory>
#include <vector>

namespace attention {

using Index = std::vector<int64_t>;

/// A strided view of Graft's memory, or of `storage`.
struct Tensor {
  explicit Tensor(const GraftTensor &given);
  /// Allocates a row-major tensor.
  Tensor(int32_t dtype, Index sizes);

  char *getAddress(const Index &index) const;
  template <typename Element>
  Element &at(const Index &index) const {
    return *reinterpret_cast<Element *>(getAddress(index));
  }

  int32_t dtype;
  Index sizes, strides;
  std::shared_ptr<std::vector<char>> storage;
  char *data;
};

void copy(const Tensor &source, const Tensor &target);
Tensor clone(const Tensor &source);
Tensor reshape(const Tensor &source, const Index &sizes);
Tensor permute(const Tensor &source, const int32_t *order);
Tensor broadcast(const Tensor &source, const Index &sizes);
Tensor iota(const Index &sizes, int32_t dim);
Tensor lessOrEqual(const Tensor &lhs, const Tensor &rhs);
/// `bias` may be null.
Tensor linear(const Tensor &input, const Tensor &weight, const Tensor *bias);
/// Writes into `target`, with one tensor of indices for each of its dimensions.
/// Throws, before it writes, if one is out of range.
void scatter(const Tensor &updates, const Tensor &target,
             const Tensor *indices);
/// Reads only the keys and values that the mask shows.
Tensor attend(const Tensor &query, const Tensor &keys, const Tensor &values,
              const Tensor &mask, double scale);

} // namespace attention

#endif // GRAFT_EXAMPLES_ATTENTION_DELEGATE_KERNELS_H
