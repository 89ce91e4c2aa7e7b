//===- TestData.h - Tensors for kernels to be timed on ----------*- C++ -*-===//

#ifndef GRAFT_LIB_TUNING_TESTDATA_H
#define GRAFT_LIB_TUNING_TESTDATA_H

#include "mlir/IR/Types.h"
#include "llvm/ADT/DenseMap.h"

#include <cstdlib>
#include <memory>

namespace graft::tuning {

/// Memory for elements of one type, aligned and paged as the runtime's is.
class Buffer {
public:
  Buffer() = default;
  Buffer(mlir::Type element, size_t bytes);

  char *data() const { return memory.get(); }
  size_t size() const { return bytes; }

  /// Floats become small and positive, so that functions and long sums of them
  /// stay finite and normal. Integers are scattered over `[0, bound)`.
  void fill(int64_t bound);
  void clear();
  Buffer copy() const;
  /// Whether it differs by no more than adding in another order explains.
  bool isCloseTo(const Buffer &expected) const;

private:
  mlir::Type element;
  size_t bytes = 0;
  std::unique_ptr<char, void (*)(void *)> memory{nullptr, std::free};
};

/// Few cores or GPUs have more cache than this.
inline constexpr size_t kMaxCycleBytes = size_t{128} << 20;

/// Between two uses of a weight, a model reads all its other weights. So each
/// launch gets the next part of a buffer that is as large as those together,
/// and finds it no nearer in the caches than it would in the model.
class WeightStream {
public:
  explicit WeightStream(size_t modelBytes);

  /// Whether weights of that type can be had. Wider integers may be indices.
  static bool supplies(mlir::Type element);
  /// This must precede `take`, and ends the life of what that has given.
  void reserve(mlir::Type element, size_t bytes);
  char *take(mlir::Type element, size_t bytes);
  /// Makes `take` give the same values again.
  void rewind();

private:
  struct Supply {
    Buffer buffer;
    size_t next = 0;
  };
  size_t cycleBytes;
  llvm::DenseMap<mlir::Type, Supply> byType;
};

} // namespace graft::tuning

#endif // GRAFT_LIB_TUNING_TESTDATA_H
