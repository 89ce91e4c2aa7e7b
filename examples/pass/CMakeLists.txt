# cmake -S examples/pass -B somewhere -DCMAKE_PREFIX_PATH=<where Graft is installed>
cmake_minimum_required(VERSION 3.22)
project(GraftPassExample LANGUAGES CXX)

find_package(Graft 0.1 REQUIRED COMPONENTS Compiler)

add_library(CapRelu MODULE CapRelu.cpp)
target_link_libraries(CapRelu PRIVATE Graft::Compiler)

# The target `check` runs the tests. lit comes from PyPI.
find_program(LIT lit)
configure_file(test/lit.cfg.py.in lit.cfg.py @ONLY)
add_custom_target(check COMMAND ${LIT} -v ${PROJECT_BINARY_DIR} DEPENDS CapRelu USES_TERMINAL)
