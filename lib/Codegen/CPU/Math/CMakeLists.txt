target_sources(GraftCodegen PRIVATE
  ApproximateMath.cpp
  Exponentials.cpp
  Libm.cpp
  Logarithms.cpp
  Real.cpp
  Trigonometry.cpp
)
