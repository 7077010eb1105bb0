# The simulator's loops run over every activation, and GCC 12 leaves most loops scalar at -O2.
target_compile_options(${target} PRIVATE -ftree-vectorize -fno-trapping-math)
