# `lit build/test` starts from this file, which says where the tools are.
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_executable(graft-api-test Runtime/api-test.c)
target_link_libraries(graft-api-test PRIVATE GraftRuntime)

add_executable(graft-state-test Runtime/state-test.c)
target_link_libraries(graft-state-test PRIVATE GraftRuntime)

add_executable(graft-local-test Runtime/local-test.c)
target_link_libraries(graft-local-test PRIVATE ${CMAKE_DL_LIBS})

# Built here so that the linters see it.
add_library(GraftExample OBJECT ../examples/c/classify.c)

# Test delegates stay out of lib, where Graft would take them for its own.
function(add_test_delegates)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/delegates)
  set(GRAFT_INCLUDE ${PROJECT_SOURCE_DIR}/include)
  add_subdirectory(../examples/attention_delegate attention_delegate)

  add_library(GraftDelegate-probe MODULE Delegates/probe-delegate.c)

  # It sees only the headers of the first release.
  add_library(GraftDelegate-v1 MODULE Delegates/v1-delegate.c)
  set_target_properties(GraftDelegate-v1 PROPERTIES
    INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/versions/v1)
endfunction()
add_test_delegates()

add_executable(graft-fault-test Simulator/fault-test.cpp)
target_link_libraries(graft-fault-test PRIVATE GraftSimulatorCode)

add_executable(graft-capture-test Simulator/capture-test.cpp)
target_link_libraries(graft-capture-test PRIVATE GraftSimulator)

add_executable(graft-streams-test Simulator/streams-test.cpp)
target_link_libraries(graft-streams-test PRIVATE GraftRuntimeCode GraftSimulator)

if(GRAFT_NVTX_INCLUDE)
  add_library(GraftNvtxTool MODULE Runtime/nvtx-tool.c)
  target_include_directories(GraftNvtxTool SYSTEM PRIVATE ${GRAFT_NVTX_INCLUDE})
endif()

if(GRAFT_CUDA_INCLUDE)
  add_library(GraftHeaderTest OBJECT Simulator/header-test.cpp)
  target_include_directories(GraftHeaderTest SYSTEM PRIVATE ${GRAFT_CUDA_INCLUDE})
endif()

# For `./dev bench`.
add_library(GraftCeilings MODULE EXCLUDE_FROM_ALL ../benchmarks/ceilings.c)
target_compile_options(GraftCeilings PRIVATE -O3 -march=native -ffp-contract=fast)

add_subdirectory(fuzz)
