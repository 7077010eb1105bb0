# The GEMM lays out its operands on every call, and GCC 12 leaves those loops scalar at -O2.
target_compile_options(${target} PRIVATE -ftree-vectorize)
