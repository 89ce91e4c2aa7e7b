graft_library(GraftSupport
  IndexExpr.cpp
  Path.cpp
  ReplaceFile.cpp
  Selector.cpp
  Shape.cpp
)
