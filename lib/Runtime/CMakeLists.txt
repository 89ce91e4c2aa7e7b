add_library(GraftSharedObject STATIC SharedObject.cpp)
target_link_libraries(GraftSharedObject PUBLIC ${CMAKE_DL_LIBS})

add_library(GraftRuntime SHARED
  Api.cpp
  Constants.cpp
  CpuDevice.cpp
  CpuFeatures.cpp
  CpuQueue.cpp
  CudaDevice.cpp
  Frame.cpp
  Instance.cpp
  Program.cpp
  Replayer.cpp
)
target_include_directories(GraftRuntime SYSTEM PRIVATE ${GRAFT_FLATBUFFERS_INCLUDE})
target_compile_options(GraftRuntime PRIVATE -O2)
target_link_libraries(GraftRuntime PRIVATE GraftSharedObject)
add_dependencies(GraftRuntime graft-generated)

set_target_properties(GraftSharedObject GraftRuntime PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
