graft_library(GraftCpuCodegenPipeline CpuCodegen.cpp LINK GraftCodegen)

graft_library(GraftPipelines
  Dialects.cpp
  Pipelines.cpp
  Source.cpp
  LINK GraftArtifact GraftCodegen GraftConversion GraftTuning
)
