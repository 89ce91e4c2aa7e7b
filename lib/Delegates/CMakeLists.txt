graft_library(GraftDelegates
  Claim.cpp
  Explain.cpp
  NativeDelegate.cpp
  Verdicts.cpp
  LINK GraftTransforms
)
