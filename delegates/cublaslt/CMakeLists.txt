add_library(GraftDelegate-cublaslt MODULE Compiler.cpp Library.cpp Runtime.cpp)
target_include_directories(GraftDelegate-cublaslt PRIVATE ${GRAFT_INCLUDE})
target_include_directories(GraftDelegate-cublaslt SYSTEM PRIVATE ${GRAFT_CUDA_INCLUDE})
target_link_libraries(GraftDelegate-cublaslt PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(GraftDelegate-cublaslt PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
