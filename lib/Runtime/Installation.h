//===- Installation.h - Where Graft's libraries lie -------------*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_INSTALLATION_H
#define GRAFT_LIB_RUNTIME_INSTALLATION_H

#include <dlfcn.h>
#include <filesystem>
#include <link.h>

namespace graft::runtime {

/// This code is in a library of that folder, or in a tool of its neighbour.
inline std::filesystem::path getLibraryFolder() {
  Dl_info unused{};
  link_map *self = nullptr;
  dladdr1(reinterpret_cast<void *>(getLibraryFolder), &unused,
          reinterpret_cast<void **>(&self), RTLD_DL_LINKMAP);
  if (self && *self->l_name)
    return std::filesystem::path(self->l_name).parent_path();
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() /
         "../lib";
}

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_INSTALLATION_H
