add_library(GraftSharedObject STATIC SharedObject.cpp)
target_link_libraries(GraftSharedObject PUBLIC ${CMAKE_DL_LIBS})

add_library(GraftRuntimeCode OBJECT
  Api.cpp
  Constants.cpp
  CpuDevice.cpp
  CpuFeatures.cpp
  CpuQueue.cpp
  CudaDevice.cpp
  DelegateError.cpp
  Embedded.cpp
  Files/Array.cpp
  Files/MappedFile.cpp
  Files/Npy.cpp
  Files/Safetensors.cpp
  Frame.cpp
  Instance.cpp
  Interrupt.cpp
  Loans.cpp
  Matching.cpp
  PackedWeights.cpp
  PrivateApi.cpp
  Program.cpp
  Recorder.cpp
  Replayer.cpp
  Scratch.cpp
  Signature.cpp
  Transfer.cpp
  Turn.cpp
  Types.cpp
  Weights.cpp
)
target_include_directories(GraftRuntimeCode INTERFACE .)
target_include_directories(GraftRuntimeCode SYSTEM PUBLIC ${GRAFT_FLATBUFFERS_INCLUDE})
target_compile_options(GraftRuntimeCode PRIVATE -O2)
target_link_libraries(GraftRuntimeCode PUBLIC GraftSharedObject nlohmann_json::nlohmann_json)
add_dependencies(GraftRuntimeCode graft-generated)
set_target_properties(GraftSharedObject GraftRuntimeCode PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

add_library(GraftRuntime SHARED)
target_link_libraries(GraftRuntime PRIVATE GraftRuntimeCode)
target_include_directories(GraftRuntime INTERFACE $<INSTALL_INTERFACE:include>)
set_target_properties(GraftRuntime PROPERTIES EXPORT_NAME Runtime)
