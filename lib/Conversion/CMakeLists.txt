graft_library(GraftConversion
  GraftToLinalg/GraftToLinalg.cpp
  GraftToLinalg/ScalarMath.cpp
  GraftToPlan/DescribePacking.cpp
  GraftToPlan/DescribeProgram.cpp
  GraftToPlan/DescribeRegion.cpp
  GraftToPlan/GraftToPlan.cpp
  LINK GraftAnalysis GraftDelegates GraftPlan
)
