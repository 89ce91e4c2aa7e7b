graft_library(GraftPipelines
  Dialects.cpp
  Pipelines.cpp
  Source.cpp
  LINK GraftArtifact GraftCodegen GraftConversion
)
