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
target_link_libraries(graft-mlir INTERFACE ${GRAFT_LLD_ELF} ${GRAFT_LLD_COMMON})

if(GRAFT_STATIC_LLVM OR NOT TARGET MLIR OR NOT TARGET LLVM)
  # The imported targets would bring the shared libLLVM back in.
  file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a
                     ${LLVM_LIBRARY_DIR}/libPolly*.a)
  target_link_libraries(graft-mlir INTERFACE
    -Wl,--start-group ${archives} -Wl,--end-group -Wl,--gc-sections)
else()
  target_link_libraries(graft-mlir INTERFACE MLIR LLVM)
endif()
target_link_libraries(graft-mlir INTERFACE ZLIB::ZLIB ${GRAFT_ZSTD})

add_library(GraftPrecompiled OBJECT ${PROJECT_SOURCE_DIR}/lib/Precompiled.cpp)
target_link_libraries(GraftPrecompiled PRIVATE graft-mlir)
target_precompile_headers(GraftPrecompiled PRIVATE ${PROJECT_SOURCE_DIR}/lib/Precompiled.h)

# graft_library(<name> <sources>... [LINK <libraries>...])
function(graft_library name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_LINK} graft-mlir)
  target_precompile_headers(${name} REUSE_FROM GraftPrecompiled)
  add_dependencies(${name} graft-generated)
endfunction()

function(graft_tool name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE GraftPipelines)
  add_dependencies(${name} graft-generated)
endfunction()
