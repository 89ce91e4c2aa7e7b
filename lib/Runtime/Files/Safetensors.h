//===- Safetensors.h - Checkpoints, in one file or in shards ----*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_FILES_SAFETENSORS_H
#define GRAFT_LIB_RUNTIME_FILES_SAFETENSORS_H

#include "Array.h"

#include <map>
#include <string_view>

namespace graft::runtime {

struct StoredTensor {
  Array array;
  /// As the file gives them, even for a type that Graft does not know.
  std::string type;
  size_t bytes;
};
using Checkpoint = std::map<std::string, StoredTensor>;

/// The arrays refer to `bytes`.
Checkpoint parseSafetensors(std::string_view bytes);
/// The name of the shard for each key.
using ShardIndex = std::map<std::string, std::string>;
ShardIndex parseShardIndex(std::string_view bytes);

/// Gets an index that the runtime refuses, and gives it as strict JSON in
/// UTF-8, or gives null to let the refusal stand.
using RewriteIndex = const char *(*)(const char *bytes, size_t size);

/// Maps a file, the shards of an index, or those of a folder.
Checkpoint openCheckpoint(const std::string &path,
                          RewriteIndex rewriteIndex = nullptr);

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_FILES_SAFETENSORS_H
