find_package(Eigen3 REQUIRED NO_MODULE)
target_link_libraries(${target} PRIVATE Eigen3::Eigen)

# Its loops run over every activation of every sample, and GCC 12 leaves most loops scalar at -O2.
target_compile_options(${target} PRIVATE -ftree-vectorize -fno-trapping-math)
