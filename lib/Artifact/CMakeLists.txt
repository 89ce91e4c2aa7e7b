graft_library(GraftArtifact
  Writer.cpp
  LINK GraftPlan
)
