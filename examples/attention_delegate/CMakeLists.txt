# cmake -S examples/attention_delegate -B somewhere -DCMAKE_PREFIX_PATH=<where Graft is installed>
cmake_minimum_required(VERSION 3.22)
project(GraftDelegateAttention LANGUAGES CXX)

find_path(GRAFT_INCLUDE graft-c/Delegate.h REQUIRED)

add_library(GraftDelegate-attention MODULE Compiler.cpp Kernels.cpp Runtime.cpp)
target_compile_features(GraftDelegate-attention PRIVATE cxx_std_17)
target_include_directories(GraftDelegate-attention PRIVATE ${GRAFT_INCLUDE})
set_target_properties(GraftDelegate-attention PROPERTIES CXX_VISIBILITY_PRESET hidden)
