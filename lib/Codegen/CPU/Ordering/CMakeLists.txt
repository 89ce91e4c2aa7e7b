target_sources(GraftCodegen PRIVATE Ordering.cpp)
