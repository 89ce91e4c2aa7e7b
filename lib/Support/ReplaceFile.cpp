//===- ReplaceFile.cpp - Writes a file whole or not at all ----------------===//

#include "graft/Support/ReplaceFile.h"

#include "llvm/Support/FileSystem.h"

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

static std::error_code replace(StringRef path, StringRef bytes) {
  std::error_code error;
  if (path == "-" || (fs::exists(path) && !fs::is_regular_file(path))) {
    raw_fd_ostream os(path, error);
    return error ? error : write(os, bytes);
  }
  SmallString<128> target;
  if (fs::real_path(path, target))
    target = path;
  auto partial = fs::TempFile::create(target + ".%%%%%%.partial");
  if (!partial)
    return errorToErrorCode(partial.takeError());
  raw_fd_ostream os(partial->FD, /*shouldClose=*/false);
  error = write(os, bytes);
  if (!error && fsync(partial->FD))
    error = errnoAsErrorCode();
  if (!error)
    return errorToErrorCode(partial->keep(target));
  consumeError(partial->discard());
  return error;
}

Error graft::replaceFile(StringRef path, StringRef bytes) {
  if (std::error_code error = replace(path, bytes))
    return createStringError("cannot write '" + path + "': " + error.message());
  return Error::success();
}
