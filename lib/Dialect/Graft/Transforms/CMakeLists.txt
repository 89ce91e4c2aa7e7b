graft_library(GraftTransforms
  Decompose.cpp
  FilterArguments.cpp
  Legalize/AtenCall.cpp
  Legalize/Creation.cpp
  Legalize/Elementwise.cpp
  Legalize/Indexing.cpp
  Legalize/Products.cpp
  Legalize/Reductions.cpp
  Legalize/Views.cpp
  LegalizeAten.cpp
  OutlineDelegates.cpp
  Partition.cpp
  TagInputs.cpp
  TensorBuilder.cpp
  LINK GraftDialect
)
