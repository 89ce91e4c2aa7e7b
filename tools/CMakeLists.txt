add_library(GraftToolCode OBJECT
  graft-compile/CacheKey.cpp
  graft-compile/Delegates.cpp
  graft-compile/Extensions.cpp
  graft-compile/graft-compile.cpp
  graft-lsp-server/graft-lsp-server.cpp
  graft-opt/graft-opt.cpp
)
target_link_libraries(GraftToolCode PRIVATE graft-mlir)
target_precompile_headers(GraftToolCode REUSE_FROM GraftPrecompiled)
add_dependencies(GraftToolCode graft-generated)

# A copy of LLVM stays hidden, which lets the linker drop most of it.
set(hidden LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map -s)
add_library(GraftTools SHARED $<TARGET_OBJECTS:GraftToolCode>)
if(GRAFT_SHARED_MLIR)
  find_library(GRAFT_LSP_SERVER MLIRLspServerLib HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
  graft_link_compiler(GraftTools ${GRAFT_TOOL_LIBRARIES} ${GRAFT_LSP_SERVER})

  # Listed here so that the linters see it.
  add_library(GraftPassExample OBJECT EXCLUDE_FROM_ALL ../examples/pass/CapRelu.cpp)
  target_link_libraries(GraftPassExample PRIVATE graft-mlir)

  add_library(GraftPlugin MODULE plugin/Plugin.cpp)
  target_compile_definitions(GraftPlugin PRIVATE GRAFT_VERSION="${PROJECT_VERSION}")
  graft_link_compiler(GraftPlugin ${GRAFT_TOOL_LIBRARIES})
else()
  graft_link_compiler(GraftTools ${GRAFT_TOOL_LIBRARIES})
  target_link_options(GraftTools PRIVATE ${hidden})
endif()

# For `./dev gpu-bundle`, whatever GRAFT_STATIC_LLVM says.
add_library(GraftStaticTools SHARED EXCLUDE_FROM_ALL $<TARGET_OBJECTS:GraftToolCode>)
graft_link_compiler(GraftStaticTools ${GRAFT_STATIC_LIBRARIES})
target_link_options(GraftStaticTools PRIVATE ${hidden})

foreach(pair "graft-compile;Compile" "graft-lsp-server;LspServer" "graft-opt;Opt")
  list(GET pair 0 tool)
  list(GET pair 1 name)
  add_executable(${tool} Main.cpp)
  target_compile_definitions(${tool} PRIVATE GRAFT_MAIN=graft${name}Main)
  target_link_libraries(${tool} PRIVATE GraftTools)
  set_target_properties(${tool} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
endforeach()

add_executable(graft-run
  graft-run/Delegates.cpp
  graft-run/Describe.cpp
  graft-run/Options.cpp
  graft-run/Runner.cpp
  graft-run/graft-run.cpp
)
target_link_libraries(graft-run PRIVATE GraftReplaceFile GraftRuntimeCode)
