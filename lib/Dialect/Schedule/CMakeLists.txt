graft_library(GraftSchedule
  Schedule.cpp
)
