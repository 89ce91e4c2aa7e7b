# graft-run uses this too, so it needs no LLVM.
add_library(GraftReplaceFile STATIC ReplaceFile.cpp)

graft_library(GraftSupport
  IndexExpr.cpp
  Path.cpp
  Selector.cpp
  Shape.cpp
  LINK GraftReplaceFile
)
