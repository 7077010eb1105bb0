# The optimizer runs over every weight at every step. GCC 12 leaves it scalar at -O2, or while sqrt may set errno.
set_source_files_properties(runtime/train/adamw.cpp runtime/train/network.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2>;-ftree-vectorize;-fno-math-errno;-fno-trapping-math")
