# The optimizer runs over every weight at every step. GCC 12 leaves it scalar at -O2, or while sqrt may set errno.
target_compile_options(${target} PRIVATE -ftree-vectorize -fno-math-errno -fno-trapping-math)
