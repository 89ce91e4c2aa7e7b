//===- Header.h - What precedes the plan in a .graft file -------*- C++ -*-===//

#ifndef GRAFT_ARTIFACT_HEADER_H
#define GRAFT_ARTIFACT_HEADER_H

#include <array>
#include <cstddef>
#include <cstdint>

namespace graft::artifact {

inline constexpr std::array<char, 8> kMagic = {'\x89', 'G', 'R',  'A',
                                               'F',    'T', '\r', '\n'};
inline constexpr uint64_t kFormatVersion = 2;

/// Little-endian, and followed by `size` bytes of FlatBuffers.
struct Header {
  std::array<char, 8> magic;
  uint64_t version;
  uint64_t size;
  uint64_t checksum;
};

/// 64-bit FNV-1a, which spares the runtime a library.
inline uint64_t computeChecksum(const uint8_t *bytes, size_t size) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t position = 0; position < size; ++position)
    hash = (hash ^ bytes[position]) * 0x100000001b3;
  return hash;
}

} // namespace graft::artifact

#endif // GRAFT_ARTIFACT_HEADER_H
