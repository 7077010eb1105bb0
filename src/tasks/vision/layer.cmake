# At -O2, GCC 12 leaves loops of unknown length scalar, and these run over every pixel of every frame.
target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O3>)
