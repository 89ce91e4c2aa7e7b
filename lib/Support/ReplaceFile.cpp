//===- ReplaceFile.cpp - Writes a file whole or not at all ----------------===//

#include "graft/Support/ReplaceFile.h"

#include <cstring>
#include <filesystem>
#include <memory>
#include <random>
#include <sys/stat.h>
#include <unistd.h>

namespace fs = std::filesystem;
using File = std::unique_ptr<FILE, int (*)(FILE *)>;

/// Gives `errno`, or zero.
static int put(FILE *file, std::string_view bytes) {
  bool isWritten =
      file && fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() &&
      !fflush(file);
  return isWritten ? 0 : errno;
}

/// What a link leads to, which need not exist.
static fs::path follow(fs::path path) {
  constexpr int kMaxLinks = 40;
  std::error_code ignored;
  for (int count = 0; count < kMaxLinks && is_symlink(path, ignored); ++count)
    path = path.parent_path() / read_symlink(path, ignored);
  return path;
}

static int replace(const std::string &path, std::string_view bytes,
                   void (*onPartial)(const std::string &)) {
  if (path == "-")
    return put(stdout, bytes);
  struct stat old{};
  bool exists = !stat(path.c_str(), &old);
  if (exists && !S_ISREG(old.st_mode))
    return put(File(fopen(path.c_str(), "we"), fclose).get(), bytes);
  fs::path target = follow(path);
  // A cache prunes by the start of the name, which may leave no room to grow.
  constexpr size_t kMaxStem = 64;
  std::string partial = target.parent_path() /
                        (target.filename().string().substr(0, kMaxStem) + "." +
                         std::to_string(std::random_device()()) + ".partial");
  File file(fopen(partial.c_str(), "wxe"), fclose);
  if (!file)
    return errno;
  if (onPartial)
    onPartial(partial);
  int descriptor = fileno(file.get());
  int error = exists && fchmod(descriptor, old.st_mode & ACCESSPERMS)
                  ? errno
                  : put(file.get(), bytes);
  if (!error && (fsync(descriptor) || rename(partial.c_str(), target.c_str())))
    error = errno;
  if (error)
    unlink(partial.c_str());
  return error;
}

std::optional<std::string>
graft::replaceFile(const std::string &path, std::string_view bytes,
                   void (*onPartial)(const std::string &)) {
  if (int error = replace(path, bytes, onPartial))
    return "cannot write '" + path + "': " + strerror(error);
  return std::nullopt;
}
