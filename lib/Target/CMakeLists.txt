graft_library(GraftTarget
  Hardware.cpp
)
