graft_library(GraftSupport
  IndexExpr.cpp
  Path.cpp
  Selector.cpp
  Shape.cpp
)
