# cmake -S examples/c -B somewhere -DCMAKE_PREFIX_PATH=<where Graft is installed>
cmake_minimum_required(VERSION 3.22)
project(GraftExample LANGUAGES C)

find_package(Graft 0.1 REQUIRED)

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE Graft::Runtime)

add_executable(generate generate.c)
target_link_libraries(generate PRIVATE Graft::Runtime)
