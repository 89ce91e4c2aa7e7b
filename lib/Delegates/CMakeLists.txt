graft_library(GraftDelegates
  Claim.cpp
  Explain.cpp
  NativeDelegate.cpp
  LINK GraftTransforms
)
