graft_library(GraftPlan
  AssignSlots.cpp
  Plan.cpp
  LINK GraftDialect
)
