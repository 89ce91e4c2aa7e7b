set(Boost_USE_STATIC_LIBS ON)
find_package(Boost REQUIRED CONFIG COMPONENTS context)

add_library(GraftSimulatedBlock STATIC Block.cpp)
target_compile_options(GraftSimulatedBlock PRIVATE -O2)
target_link_libraries(GraftSimulatedBlock PRIVATE Boost::context)

add_library(GraftSimulator SHARED Driver.cpp)
target_link_libraries(GraftSimulator PRIVATE GraftSharedObject GraftSimulatedBlock)

set_target_properties(GraftSimulatedBlock GraftSimulator PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
