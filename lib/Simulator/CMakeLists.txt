set(Boost_USE_STATIC_LIBS ON)
find_package(Boost REQUIRED CONFIG COMPONENTS context)

add_library(GraftSimulatorCode OBJECT
  Block.cpp
  BlockRaces.cpp
  Counts.cpp
  Driver.cpp
  Ordering.cpp
  Streams.cpp
  Traffic.cpp
  WarpOps.cpp
)
target_compile_options(GraftSimulatorCode PRIVATE -O2)
target_link_libraries(GraftSimulatorCode PUBLIC GraftSharedObject Boost::context)
set_target_properties(GraftSimulatorCode PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
if(GRAFT_CUDA_INCLUDE)
  target_sources(GraftSimulatorCode PRIVATE CublasLt.cpp)
  target_include_directories(GraftSimulatorCode SYSTEM PUBLIC ${GRAFT_CUDA_INCLUDE})
endif()

add_library(GraftSimulator SHARED)
target_link_libraries(GraftSimulator PRIVATE GraftSimulatorCode)
