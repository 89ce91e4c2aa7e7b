# The runtime throws, and the compiler is built without exceptions. As an archive, it gives the
# linker only the objects that the tuner needs.
add_library(GraftTuningRuntime STATIC GpuMemory.cpp Loader.cpp)
target_link_libraries(GraftTuningRuntime PUBLIC GraftSharedObject PRIVATE GraftRuntimeCode)

# An attribute cannot list its parameters, so their names are taken from the definitions.
set(definitions ${PROJECT_SOURCE_DIR}/include/graft/Dialect/Schedule/ScheduleAttrs.td)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${definitions})
file(READ ${definitions} text)
string(REGEX MATCHALL ":\\$[a-z0-9_]+" names "${text}")
list(REMOVE_DUPLICATES names)
list(TRANSFORM names REPLACE ":\\$(.+)" "\"\\1\",\n")
list(JOIN names "" names)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/graft/Tuning/ScheduleParameters.inc
  CONTENT "${names}")

graft_library(GraftTuning
  Bench.cpp
  Cache.cpp
  Contest.cpp
  CpuBench.cpp
  Excerpts.cpp
  Findings.cpp
  GpuBench.cpp
  GpuIdentity.cpp
  GpuTrial.cpp
  Harness.cpp
  Jobs.cpp
  Neighbours.cpp
  Search.cpp
  SharedLaunches.cpp
  Subjects.cpp
  TestData.cpp
  Trial.cpp
  TuneClaims.cpp
  TuneSchedules.cpp
  LINK GraftArtifact GraftCodegenPipelines GraftConversion GraftTuningRuntime
)
