# These loops run over every frame at the edges of an NPU's graph, or over every sampled pixel,
# and GCC 12 leaves them scalar at -O2.
set_source_files_properties(core/ops/cast.cpp core/ops/sample.cpp PROPERTIES COMPILE_OPTIONS "-ftree-vectorize;-fno-trapping-math")
