graft_library(GraftDelegates
  Claim.cpp
  Explain.cpp
  Library.cpp
  NativeDelegate.cpp
  Queries.cpp
  Verdicts.cpp
  LINK GraftTransforms
)
