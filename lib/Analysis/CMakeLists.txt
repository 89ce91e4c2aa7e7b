graft_library(GraftAnalysis
  FrozenValues.cpp
  VerifyLaunches.cpp
  LINK GraftPlan
)
