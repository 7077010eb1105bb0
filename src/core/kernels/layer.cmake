set_source_files_properties(core/kernels/x86/avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
set_source_files_properties(core/kernels/x86/avx_vnni.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mavxvnni;-mfma;-fthreadsafe-statics")
set_source_files_properties(core/kernels/x86/avx512_vnni.cpp PROPERTIES COMPILE_OPTIONS "-mavx512bw;-mavx512vnni;-mfma")
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  file(GLOB foreign_sources core/kernels/x86/*.cpp)
  set_source_files_properties(${foreign_sources} PROPERTIES HEADER_FILE_ONLY ON)
endif()

# Where there are vector kernels, the portable ones are only a last resort.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|aarch64")
  set_source_files_properties(core/kernels/scalar.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
endif()

# The tiles fill the registers, and spill if GCC moves their loads ahead before it has given registers out.
set(in_order -fno-schedule-insns)
set_source_files_properties(core/kernels/arm/neon.cpp core/kernels/arm/widening.cpp PROPERTIES COMPILE_OPTIONS ${in_order})
set_source_files_properties(core/kernels/arm/dot_product.cpp PROPERTIES COMPILE_OPTIONS "${in_order};-march=armv8.2-a+dotprod")
set_source_files_properties(core/kernels/arm/i8mm.cpp PROPERTIES COMPILE_OPTIONS "${in_order};-march=armv8.2-a+i8mm")
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  file(GLOB foreign_sources core/kernels/arm/*.cpp)
  set_source_files_properties(${foreign_sources} PROPERTIES HEADER_FILE_ONLY ON)
endif()
