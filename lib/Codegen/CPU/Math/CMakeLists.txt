target_sources(GraftCodegen PRIVATE ApproximateMath.cpp Polynomials.cpp)
