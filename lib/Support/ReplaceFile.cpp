//===- ReplaceFile.cpp - Writes a file whole or not at all ----------------===//

#include "graft/Support/ReplaceFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"

#include <filesystem>
#include <unistd.h>

using namespace llvm;
namespace fs = sys::fs;

static std::error_code write(raw_fd_ostream &os, StringRef bytes) {
  os << bytes;
  os.flush();
  std::error_code error = os.error();
  os.clear_error();
  return error;
}

/// What a link leads to, which need not exist.
static std::string follow(StringRef link) {
  constexpr int kMaxLinks = 40;
  std::filesystem::path path = link.str();
  std::error_code ignored;
  for (int count = 0; count < kMaxLinks && is_symlink(path, ignored); ++count)
    path = path.parent_path() / read_symlink(path, ignored);
  return path;
}

static std::error_code replace(StringRef path, StringRef bytes) {
  std::error_code error;
  if (path == "-" || (fs::exists(path) && !fs::is_regular_file(path))) {
    raw_fd_ostream os(path, error);
    return error ? error : write(os, bytes);
  }
  std::string target = follow(path);
  std::string partial =
      target + "." + utohexstr(sys::Process::GetRandomNumber()) + ".partial";
  int file = -1;
  if ((error = fs::openFileForWrite(partial, file, fs::CD_CreateNew)))
    return error;
  raw_fd_ostream os(file, /*shouldClose=*/true);
  sys::RemoveFileOnSignal(partial);
  if (ErrorOr<fs::perms> mode = fs::getPermissions(target))
    error = fs::setPermissions(partial, *mode);
  error = error ? error : write(os, bytes);
  if (!error && fsync(file))
    error = errnoAsErrorCode();
  error = error ? error : fs::rename(partial, target);
  if (error)
    std::ignore = fs::remove(partial);
  sys::DontRemoveFileOnSignal(partial);
  return error;
}

Error graft::replaceFile(StringRef path, StringRef bytes) {
  if (std::error_code error = replace(path, bytes))
    return createStringError("cannot write '" + path + "': " + error.message());
  return Error::success();
}
