set(Boost_USE_STATIC_LIBS ON)
find_package(Boost REQUIRED CONFIG COMPONENTS context)

add_library(GraftSimulator SHARED Block.cpp Driver.cpp)
target_compile_options(GraftSimulator PRIVATE -O2)
target_link_libraries(GraftSimulator PRIVATE GraftSharedObject Boost::context)
set_target_properties(GraftSimulator PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
