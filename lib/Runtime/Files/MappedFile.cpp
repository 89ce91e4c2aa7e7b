//===- MappedFile.cpp - A file's bytes, without reading them --------------===//

#include "MappedFile.h"

#include <cstring>
#include <sys/mman.h>
#include <sys/stat.h>

using namespace graft::runtime;

MappedFile::MappedFile(const std::string &path) {
  auto expect = [&](bool holds) {
    if (!holds)
      fail(GRAFT_ERROR_FILE, "cannot read '", path, "': ", strerror(errno));
  };
  std::unique_ptr<FILE, int (*)(FILE *)> file(fopen(path.c_str(), "rbe"),
                                              fclose);
  struct stat status{};
  expect(file && !fstat(fileno(file.get()), &status));
  if (size_t size = status.st_size; S_ISREG(status.st_mode) && size) {
    void *start =
        mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
    expect(start != MAP_FAILED);
    owner.reset(start, [size](void *mapping) { munmap(mapping, size); });
    bytes = {static_cast<const char *>(start), size};
    return;
  }
  if (S_ISCHR(status.st_mode))
    fail(GRAFT_ERROR_FILE, "'", path, "' is a device, not a file");
  auto contents = std::make_shared<std::string>();
  char block[1 << 16];
  while (size_t count = fread(block, 1, sizeof(block), file.get()))
    contents->append(block, count);
  expect(!ferror(file.get()));
  bytes = *contents;
  owner = contents;
}
