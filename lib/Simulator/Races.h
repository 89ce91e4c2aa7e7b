//===- Races.h - Finds missing barriers -------------------------*- C++ -*-===//

#ifndef GRAFT_LIB_SIMULATOR_RACES_H
#define GRAFT_LIB_SIMULATOR_RACES_H

#include <cstdint>
#include <vector>

namespace graft::sim {

/// Who has used each byte of shared memory since the last barrier.
class RaceDetector {
public:
  /// Atomic operations count as the work of one thread of this number.
  static constexpr uint32_t kAtomics = UINT16_MAX - 2;

  explicit RaceDetector(uint32_t bytes) : writers(bytes), readers(bytes) {}

  /// Gives false if another thread has written one of the bytes, or has read
  /// one that this writes.
  bool add(uint32_t thread, uint32_t offset, uint32_t bytes, bool writes) {
    auto own = static_cast<uint16_t>(thread + 1);
    uint16_t *writer = &writers[offset], *reader = &readers[offset];
    bool races = false;
    for (uint32_t byte = 0; byte < bytes; ++byte) {
      bool isReadByOther = reader[byte] && reader[byte] != own;
      races |=
          (writer[byte] && writer[byte] != own) || (writes && isReadByOther);
      if (writes)
        writer[byte] = own;
      else
        reader[byte] = isReadByOther ? kSeveral : own;
    }
    return !races;
  }

  void passBarrier() {
    writers.assign(writers.size(), 0);
    readers.assign(readers.size(), 0);
  }

private:
  static constexpr uint16_t kSeveral = UINT16_MAX;

  /// One more than the thread's number, or zero for none.
  std::vector<uint16_t> writers, readers;
};

} // namespace graft::sim

#endif // GRAFT_LIB_SIMULATOR_RACES_H
