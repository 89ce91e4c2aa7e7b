//===- Safetensors.cpp - Checkpoints, in one file or in shards ------------===//

#include "Safetensors.h"
#include "../Error.h"
#include "MappedFile.h"

#include <nlohmann/json.hpp>

#include <cstring>
#include <filesystem>
#include <set>
#include <strings.h>

using namespace graft::runtime;
using Json = nlohmann::json;
namespace fs = std::filesystem;

/// `what` is the subject of any message.
static Json parseJson(std::string_view text, const char *what) {
  // The format's own library has the same limit on bytes.
  constexpr size_t kMaxBytes = 100'000'000;
  constexpr int kMaxDepth = 64;
  if (text.size() > kMaxBytes)
    fail(GRAFT_ERROR_FILE, what, " has ", text.size(),
         " bytes, but the limit is ", kMaxBytes);
  int depth = 0;
  bool isQuoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (isQuoted && text[at] == '\\')
      ++at;
    else if (text[at] == '"')
      isQuoted = !isQuoted;
    else if (!isQuoted && (text[at] == ']' || text[at] == '}'))
      --depth;
    else if (!isQuoted && (text[at] == '[' || text[at] == '{') &&
             ++depth > kMaxDepth)
      fail(GRAFT_ERROR_FILE, what, " nests deeper than the limit of ",
           kMaxDepth);
  }
  try {
    return Json::parse(text);
  } catch (const Json::exception &error) {
    // The message starts with the exception's number, and ends with the input.
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find(' ') + 1);
    fail(GRAFT_ERROR_FILE, what,
         " is corrupted: ", cause.substr(0, cause.find_first_of(";'")));
  }
}

static std::vector<int64_t> getIntegers(const Json &entry, const char *key,
                                        const std::string &name) {
  auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), [](const Json &each) {
        return each.is_number_unsigned() && each.get<uint64_t>() <= INT64_MAX;
      }))
    fail(GRAFT_ERROR_FILE, "'", name, "' has no valid ", key);
  return *list;
}

static StoredTensor describe(const std::string &name, const Json &entry,
                             std::string_view data) {
  // In the order of `GraftDType`.
  static const std::vector<Json> types = {
      "BOOL",    "I8",      "I16",         "I32",         "I64",
      "U8",      "U16",     "U32",         "U64",         "F16",
      "BF16",    "F32",     "F64",         "C64",         "C128",
      "F8_E4M3", "F8_E5M2", "F8_E4M3FNUZ", "F8_E5M2FNUZ", "F8_E8M0"};
  std::vector<int64_t> range = getIntegers(entry, "data_offsets", name);
  Json spelling = entry.value("dtype", Json());
  auto type = std::find(types.begin(), types.end(), spelling);
  Array array = Array::describe(
      type == types.end() ? kUnknownType
                          : static_cast<int32_t>(type - types.begin()),
      getIntegers(entry, "shape", name));
  if (range.size() != 2 || range[0] > range[1] ||
      (array.dtype != kUnknownType &&
       static_cast<size_t>(range[1] - range[0]) != array.getBytes()))
    fail(GRAFT_ERROR_FILE, "the offsets of '", name, "' do not fit its shape");
  if (static_cast<size_t>(range[1]) > data.size())
    fail(GRAFT_ERROR_FILE, "it is truncated: '", name, "' ends at byte ",
         range[1], " of ", data.size());
  array.data = data.data() + range[0];
  return {array, spelling.is_string() ? spelling.get<std::string>() : "untyped",
          static_cast<size_t>(range[1] - range[0])};
}

Checkpoint graft::runtime::parseSafetensors(std::string_view bytes) {
  if (bytes.rfind("version https://git-lfs", 0) == 0)
    fail(GRAFT_ERROR_FILE, "it is a Git LFS pointer; run git lfs pull");
  uint64_t length = 0;
  size_t brace = bytes.find_first_not_of(" \t\r\n", sizeof(length));
  if (brace == std::string_view::npos || bytes[brace] != '{')
    fail(GRAFT_ERROR_FILE,
         bytes.empty() ? "it is empty" : "it is not a safetensors file");
  std::memcpy(&length, bytes.data(), sizeof(length));
  bytes.remove_prefix(sizeof(length));
  if (length > bytes.size())
    fail(GRAFT_ERROR_FILE, "it is truncated: its header has ", bytes.size(),
         " of ", length, " bytes");
  Checkpoint arrays;
  Json header = parseJson(bytes.substr(0, length), "its header");
  for (const auto &[name, entry] : header.items())
    if (name != "__metadata__")
      arrays[name] = describe(name, entry, bytes.substr(length));
  return arrays;
}

ShardIndex graft::runtime::parseShardIndex(std::string_view bytes) {
  Json index = parseJson(bytes, "its JSON");
  Json shards = index.is_object() ? index["weight_map"] : Json();
  if (!shards.is_object() ||
      !std::all_of(shards.begin(), shards.end(),
                   [](const Json &each) { return each.is_string(); }))
    fail(GRAFT_ERROR_FILE, "it has no weight_map of names to files");
  return shards;
}

static std::vector<fs::path> list(const fs::path &folder,
                                  std::string_view suffix) {
  std::vector<fs::path> files;
  std::error_code ignored;
  for (const fs::path &file : fs::directory_iterator(folder, ignored))
    if (std::string name = file.filename();
        name.front() != '.' && name.size() > suffix.size() &&
        name.substr(name.size() - suffix.size()) == suffix)
      files.push_back(file);
  std::sort(files.begin(), files.end());
  return files;
}

namespace {
struct Shards {
  std::set<fs::path> files;
  /// Where an index says that each key is.
  std::map<std::string, fs::path> homes;
};
} // namespace

static bool isUtf8Text(std::string_view bytes) {
  // The library checks a string's encoding only as it prints it.
  try {
    (void)Json(bytes).dump();
  } catch (const Json::type_error &) {
    return false;
  }
  return bytes.substr(0, 2).find('\0') == std::string_view::npos;
}

static ShardIndex readIndex(const fs::path &path, RewriteIndex rewrite) {
  return parseFile(path, MappedFile(path), [&](std::string_view bytes) {
    try {
      return parseShardIndex(bytes);
    } catch (const Error &) {
      const char *text =
          rewrite ? rewrite(bytes.data(), bytes.size()) : nullptr;
      if (text)
        return parseShardIndex(text);
      if (!isUtf8Text(bytes))
        fail(GRAFT_ERROR_FILE, "it is not UTF-8 text; save it as UTF-8");
      throw;
    }
  });
}

static Shards findShards(const fs::path &path, RewriteIndex rewriteIndex) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    std::vector<fs::path> indices = list(path, ".safetensors.index.json");
    if (indices.size() > 1)
      fail(GRAFT_ERROR_FILE, "'", path.string(),
           "' holds several indices; name one");
    if (!indices.empty()) {
      // transformers prefers the single file, and may leave an old index.
      fs::path whole = path / indices[0].stem().stem();
      return findShards(fs::exists(whole, ignored) ? whole : indices[0],
                        rewriteIndex);
    }
    std::vector<fs::path> files = list(path, ".safetensors");
    if (files.empty())
      fail(GRAFT_ERROR_FILE, "'", path.string(), "' holds no safetensors file");
    return {{files.begin(), files.end()}, {}};
  }
  if (strcasecmp(path.extension().c_str(), ".json") != 0)
    return {{path}, {}};
  Shards shards;
  for (const auto &[key, name] : readIndex(path, rewriteIndex))
    shards.files.insert(shards.homes[key] = path.parent_path() / name);
  return shards;
}

Checkpoint graft::runtime::openCheckpoint(const std::string &path,
                                          RewriteIndex rewriteIndex) {
  Shards shards = findShards(path, rewriteIndex);
  Checkpoint all;
  for (const fs::path &shard : shards.files) {
    MappedFile file(shard);
    for (auto &[name, stored] : parseFile(shard, file, parseSafetensors)) {
      auto home = shards.homes.find(name);
      bool isListed = home != shards.homes.end();
      if (all.count(name) && !isListed)
        fail(GRAFT_ERROR_FILE, "'", name, "' is in two files of '", path,
             "'; name the one to use");
      stored.array.owner = file.owner;
      if (!all.count(name) || home->second == shard)
        all[name] = std::move(stored);
    }
  }
  return all;
}
