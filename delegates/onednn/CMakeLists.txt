# This builds alone too: cmake -S delegates/onednn -B somewhere -DCMAKE_PREFIX_PATH=<Graft's prefix>
cmake_minimum_required(VERSION 3.22)
project(GraftDelegateOneDnn LANGUAGES CXX)

find_path(GRAFT_INCLUDE graft-c/Delegate.h REQUIRED)
find_path(GRAFT_ONEDNN_INCLUDE oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(GRAFT_ONEDNN dnnl REQUIRED)

add_library(GraftDelegate-onednn MODULE Compiler.cpp Layer.cpp Runtime.cpp)
target_compile_features(GraftDelegate-onednn PRIVATE cxx_std_17)
target_include_directories(GraftDelegate-onednn PRIVATE ${GRAFT_INCLUDE})
target_include_directories(GraftDelegate-onednn SYSTEM PRIVATE ${GRAFT_ONEDNN_INCLUDE})
target_link_libraries(GraftDelegate-onednn PRIVATE ${GRAFT_ONEDNN})
set_target_properties(GraftDelegate-onednn PROPERTIES CXX_VISIBILITY_PRESET hidden)
