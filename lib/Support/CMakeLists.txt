graft_library(GraftSupport
  IndexExpr.cpp
  Path.cpp
  Shape.cpp
)
