# The fuzzer, and the runtime's tools, under ASan and UBSan.

include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fsanitize=fuzzer,address,undefined)
unset(GRAFT_HAS_SANITIZERS CACHE)
check_cxx_source_compiles("extern \"C\" int LLVMFuzzerTestOneInput(char *, long) { return 0; }"
  GRAFT_HAS_SANITIZERS)
if(NOT GRAFT_HAS_SANITIZERS)
  return()
endif()

add_compile_options(-gline-tables-only -fsanitize=fuzzer-no-link,address,undefined
  -fno-sanitize-recover=all)
add_link_options(-fsanitize=address,undefined)

# graft_copy_sources(<to> <from>)
function(graft_copy_sources to from)
  get_target_property(sources ${from} SOURCES)
  get_target_property(folder ${from} SOURCE_DIR)
  list(TRANSFORM sources PREPEND ${folder}/)
  target_sources(${to} PRIVATE ${sources})
  set_target_properties(${to} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

add_library(GraftSanitizedRuntime STATIC)
graft_copy_sources(GraftSanitizedRuntime GraftRuntimeCode)
target_include_directories(GraftSanitizedRuntime INTERFACE ${PROJECT_SOURCE_DIR}/lib/Runtime)
target_include_directories(GraftSanitizedRuntime SYSTEM PUBLIC ${GRAFT_FLATBUFFERS_INCLUDE})
target_link_libraries(GraftSanitizedRuntime PUBLIC GraftSharedObject nlohmann_json::nlohmann_json)
# A kernel has no signature before its code, which that check would read.
target_compile_options(GraftSanitizedRuntime PUBLIC -fno-sanitize=function)
add_dependencies(GraftSanitizedRuntime graft-generated)

foreach(tool graft-api-test graft-run graft-state-test)
  add_executable(${tool}-sanitized)
  graft_copy_sources(${tool}-sanitized ${tool})
  target_link_libraries(${tool}-sanitized PRIVATE GraftReplaceFile GraftSanitizedRuntime)
endforeach()

add_library(GraftSanitizedSupport STATIC)
target_sources(GraftSanitizedSupport PRIVATE ../../lib/Support/Path.cpp ../../lib/Support/Selector.cpp)
set_target_properties(GraftSanitizedSupport PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(GraftSanitizedSupport SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})

add_executable(graft-fuzz Fuzz.cpp)
target_link_libraries(graft-fuzz PRIVATE GraftSanitizedRuntime GraftSanitizedSupport LLVMSupport)
target_link_options(graft-fuzz PRIVATE -fsanitize=fuzzer)
