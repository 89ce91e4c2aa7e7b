# The runtime throws, and the compiler is built without exceptions. As an archive, it gives the
# linker only the objects that the tuner needs.
add_library(GraftTuningRuntime STATIC Loader.cpp $<TARGET_OBJECTS:GraftRuntimeCode>)
target_link_libraries(GraftTuningRuntime PUBLIC GraftSharedObject)

graft_library(GraftTuning
  Cache.cpp
  Findings.cpp
  Neighbours.cpp
  Search.cpp
  TestData.cpp
  Trial.cpp
  TuneSchedules.cpp
  Variants.cpp
  LINK GraftCodegenPipelines GraftTuningRuntime
)
