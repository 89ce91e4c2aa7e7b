//===- Frame.h - The sizes and addresses of one call ------------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_FRAME_H
#define GRAFT_LIB_RUNTIME_FRAME_H

#include "Device.h"

#include <unordered_map>

namespace graft::runtime {

/// Where a buffer lies, and its layout for the current sizes.
struct BufferView {
  void *data = nullptr;
  bool placed = false;
  std::vector<int64_t> sizes, strides;
  /// From its first byte to its last.
  size_t bytes = 0;
};

class Frame {
public:
  explicit Frame(const Plan &program);

  /// Checks either the frozen inputs or the others, and takes sizes from them.
  void bindInputs(const GraftCall &call, const Device &device, bool frozen);
  /// Takes the sizes that depend on data from a delegate's result.
  void bindResult(uint32_t buffer, const int64_t *sizes, int32_t rank);
  /// Gives a symbol that no input binds a value. Only what follows from that
  /// symbol is evaluated again.
  void bindLate(uint32_t symbol, int64_t value);

  int64_t getSize(uint32_t node) const { return values[node]; }
  int64_t getSymbol(uint32_t symbol) const { return symbols[symbol]; }
  /// Counts the changes of sizes, so that what follows from them can be kept.
  uint64_t getGeneration() const { return generation; }
  GraftTensor describe(uint32_t buffer, int32_t device) const;

  std::vector<BufferView> buffers;
  /// For each buffer, whether the steps of a call use it.
  const std::vector<bool> usedByCalls;

private:
  /// Whether the caller has left out an input that only the initializer reads.
  bool isAbsent(const artifact::InputT &input, const GraftTensor &tensor) const;
  void evaluateNode(size_t number);
  void evaluateBuffer(size_t number);
  void evaluate();
  void bindSymbols(const artifact::BufferT &buffer, const GraftTensor &tensor,
                   const std::string &label);
  void checkShape(const artifact::InputT &input,
                  const GraftTensor &tensor) const;
  void checkLayout(const artifact::InputT &input, const GraftTensor &tensor,
                   size_t alignment) const;
  void checkOverlap(const GraftCall &call) const;

  const Plan &program;
  std::vector<int64_t> symbols, evaluatedSymbols, values;
  uint64_t generation = 0;
  struct Dependents {
    std::vector<size_t> nodes, buffers;
  };
  const Dependents &findDependents(uint32_t symbol);
  std::unordered_map<uint32_t, Dependents> dependents;
};

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_FRAME_H
