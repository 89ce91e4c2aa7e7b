//===- MappedFile.h - A file's bytes, without reading them ------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_FILES_MAPPEDFILE_H
#define GRAFT_LIB_RUNTIME_FILES_MAPPEDFILE_H

#include "../Error.h"

#include <memory>
#include <string>
#include <string_view>

namespace graft::runtime {

struct MappedFile {
  /// A pipe cannot be mapped, so is read.
  explicit MappedFile(const std::string &path);

  std::string_view bytes;
  /// Keeps them valid.
  std::shared_ptr<const void> owner;
};

/// Puts the file's name before what `parse` finds wrong with it.
template <typename Parser>
auto parseFile(const std::string &path, const MappedFile &file, Parser parse) {
  try {
    return parse(file.bytes);
  } catch (const Error &error) {
    fail(error.status, "cannot read '", path, "': ", error.what());
  }
}

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_FILES_MAPPEDFILE_H
