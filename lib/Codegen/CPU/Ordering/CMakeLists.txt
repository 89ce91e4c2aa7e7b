target_sources(GraftCodegen PRIVATE
  Partition.cpp
  Quicksort.cpp
  RadixSelect.cpp
  Scan.cpp
  Sort.cpp
  SortKeys.cpp
)
