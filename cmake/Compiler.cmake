# What the compiler's libraries and tools share: MLIR, and one precompiled header.

add_library(graft-mlir INTERFACE)
target_include_directories(graft-mlir SYSTEM INTERFACE
  ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS} ${GRAFT_FLATBUFFERS_INCLUDE})
target_compile_options(graft-mlir INTERFACE -fno-exceptions
  $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>
  # Without a timestamp in the precompiled header, ccache can reuse it.
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")

find_library(GRAFT_LLD_ELF lldELF HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(GRAFT_LLD_COMMON lldCommon HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_package(ZLIB REQUIRED)
find_library(GRAFT_ZSTD NAMES libzstd.a zstd REQUIRED)
# Debian's archive can go into a shared library only if its symbols stay hidden.
list(APPEND GRAFT_ZSTD -Wl,--exclude-libs,libzstd.a)

# The imported targets would bring the shared libLLVM back in.
file(GLOB GRAFT_LLVM_ARCHIVES ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a
                              ${LLVM_LIBRARY_DIR}/libPolly*.a)
set(GRAFT_STATIC_LIBRARIES ${GRAFT_LLD_ELF} ${GRAFT_LLD_COMMON}
  -Wl,--start-group ${GRAFT_LLVM_ARCHIVES} -Wl,--end-group -Wl,--gc-sections
  ZLIB::ZLIB ${GRAFT_ZSTD})
if(GRAFT_STATIC_LLVM OR NOT TARGET MLIR OR NOT TARGET LLVM)
  set(GRAFT_TOOL_LIBRARIES ${GRAFT_STATIC_LIBRARIES})
else()
  set(GRAFT_SHARED_MLIR ON)
  set(GRAFT_TOOL_LIBRARIES ${GRAFT_LLD_ELF} ${GRAFT_LLD_COMMON} MLIR LLVM ZLIB::ZLIB ${GRAFT_ZSTD})
endif()

add_library(GraftPrecompiled OBJECT ${PROJECT_SOURCE_DIR}/lib/Precompiled.cpp)
target_link_libraries(GraftPrecompiled PRIVATE graft-mlir)
target_precompile_headers(GraftPrecompiled PRIVATE ${PROJECT_SOURCE_DIR}/lib/Precompiled.h)

# graft_library(<name> <sources>... [LINK <libraries>...])
function(graft_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_LINK} graft-mlir)
  target_precompile_headers(${name} REUSE_FROM GraftPrecompiled)
  set_property(GLOBAL APPEND PROPERTY GRAFT_LIBRARIES ${name})
  add_dependencies(${name} graft-generated)
endfunction()

# graft_link_compiler(<target> <upstream libraries>...)
function(graft_link_compiler name)
  # Every library is named here, so that the upstream ones come after them all.
  get_property(own GLOBAL PROPERTY GRAFT_LIBRARIES)
  target_link_libraries(${name} PRIVATE -Wl,--start-group ${own} -Wl,--end-group ${ARGN})
  add_dependencies(${name} graft-generated)
endfunction()
