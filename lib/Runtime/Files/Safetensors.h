//===- Safetensors.h - Checkpoints, in one file or in shards ----*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_FILES_SAFETENSORS_H
#define GRAFT_LIB_RUNTIME_FILES_SAFETENSORS_H

#include "Array.h"

#include <map>
#include <string_view>

namespace graft::runtime {

using Checkpoint = std::map<std::string, Array>;

/// The arrays refer to `bytes`.
Checkpoint parseSafetensors(std::string_view bytes);
/// The name of the shard for each key.
using ShardIndex = std::map<std::string, std::string>;
ShardIndex parseShardIndex(std::string_view bytes);

/// Maps a file, the shards of an index, or those of a folder.
Checkpoint openCheckpoint(const std::string &path);

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_FILES_SAFETENSORS_H
