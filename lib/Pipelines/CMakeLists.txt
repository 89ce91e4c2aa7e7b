graft_library(GraftCodegenPipelines CpuCodegen.cpp CudaCodegen.cpp LINK GraftCodegen)

graft_library(GraftPipelines
  Dialects.cpp
  Pipelines.cpp
  Source.cpp
  LINK GraftArtifact GraftCodegen GraftConversion GraftTuning
)
