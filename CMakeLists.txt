cmake_minimum_required(VERSION 3.22)
include(cmake/Toolchain.cmake)
project(Graft VERSION 0.1.0 LANGUAGES C CXX)

option(GRAFT_STATIC_LLVM
  "Link LLVM and MLIR into the tools, so that they run where neither is installed" OFF)
option(GRAFT_TESTS "Build what the tests need" ON)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# With no build type, the code is optimized and keeps its assertions.
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O1)
endif()
add_compile_options(-Wall -Wextra -Wno-unused-parameter)

find_package(MLIR REQUIRED CONFIG)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "Graft needs MLIR 22, but MLIR_DIR holds ${LLVM_PACKAGE_VERSION}")
endif()

find_package(nlohmann_json REQUIRED CONFIG)

include_directories(${PROJECT_SOURCE_DIR}/include)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/include)

include(cmake/Generate.cmake)
include(cmake/Compiler.cmake)

# Only the cuBLASLt delegate, its stand-in and NVTX ranges need NVIDIA's headers. `./dev setup` links
# those of NVIDIA's wheels to `cuda`.
set(toolkits ENV CUDA_HOME ENV CUDA_PATH ${PROJECT_BINARY_DIR}/cuda /usr/local/cuda)
find_path(GRAFT_CUDA_INCLUDE cublasLt.h PATH_SUFFIXES include HINTS ${toolkits})
find_path(GRAFT_NVTX_INCLUDE nvtx3/nvToolsExt.h PATH_SUFFIXES include HINTS ${toolkits})

add_subdirectory(include/graft)
add_subdirectory(lib)
if(GRAFT_NVTX_INCLUDE)
  target_include_directories(GraftRuntimeCode SYSTEM PRIVATE ${GRAFT_NVTX_INCLUDE})
  target_compile_definitions(GraftRuntimeCode PRIVATE GRAFT_HAS_NVTX)
endif()
add_subdirectory(tools)
if(GRAFT_TESTS)
  add_subdirectory(docs/reference)
  add_subdirectory(test)
endif()

# A delegate is built against graft-c alone, as delegates/onednn shows.
set(GRAFT_INCLUDE ${PROJECT_SOURCE_DIR}/include CACHE PATH "The folder that holds graft-c")
find_path(GRAFT_ONEDNN_INCLUDE oneapi/dnnl/dnnl.hpp)
if(GRAFT_ONEDNN_INCLUDE)
  add_subdirectory(delegates/onednn)
endif()
if(GRAFT_CUDA_INCLUDE)
  add_subdirectory(delegates/cublaslt)
endif()

include(cmake/Install.cmake)
