# Finds MLIR before any compiler is chosen, so that its own clang and lld can serve.

find_path(MLIR_DIR MLIRConfig.cmake NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
  HINTS ENV MLIR_DIR PATHS /usr/lib/llvm-22/lib/cmake/mlir)
find_program(GRAFT_FLATC flatc)
if(NOT EXISTS "${MLIR_DIR}/MLIRConfig.cmake" OR NOT GRAFT_FLATC)
  file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/debian-packages.txt packages REGEX "^[^#]")
  list(JOIN packages " " packages)
  message(FATAL_ERROR "Building Graft needs MLIR 22 and FlatBuffers. On Debian 12 or later, run\n"
    "  apt-get install ${packages}\n"
    "Elsewhere, install MLIR 22 with the NVPTX target and lld's libraries, a C++17 compiler, "
    "FlatBuffers with flatc, Boost.Context, nlohmann-json, zlib and zstd, and set MLIR_DIR to the "
    "folder that holds MLIRConfig.cmake.")
endif()

get_filename_component(bin ${MLIR_DIR}/../../../bin ABSOLUTE)
# Under pip, CXX is only the compiler that Python was built with.
if(NOT CMAKE_CXX_COMPILER AND (SKBUILD OR "$ENV{CXX}" STREQUAL "") AND EXISTS ${bin}/clang++)
  set(CMAKE_C_COMPILER ${bin}/clang CACHE FILEPATH "")
  set(CMAKE_CXX_COMPILER ${bin}/clang++ CACHE FILEPATH "")
  if(EXISTS ${bin}/ld.lld)
    foreach(kind EXE MODULE SHARED)
      set(CMAKE_${kind}_LINKER_FLAGS_INIT -fuse-ld=lld)
    endforeach()
  endif()
endif()
