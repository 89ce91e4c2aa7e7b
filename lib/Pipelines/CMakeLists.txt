graft_library(GraftPipelines
  Dialects.cpp
  Pipelines.cpp
  LINK GraftArtifact GraftCodegen GraftConversion
)
