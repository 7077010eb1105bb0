find_package(GTest REQUIRED)

# One test program for each folder here that is named after a layer: tests/graph makes graph_test.
file(GLOB_RECURSE all_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
if(NOT HEXPORT_TOOLCHAIN)
  list(FILTER all_tests INCLUDE REGEX "^(base|kernels|steps)/") # Those whose code depends on the CPU.
endif()
foreach(source IN LISTS all_tests)
  cmake_path(GET source PARENT_PATH folder)
  string(REPLACE "/" "_" name ${folder}_test)
  if(NOT TARGET ${name})
    add_executable(${name})
    hexport_layer_target(layer ${folder})
    target_link_libraries(${name} PRIVATE ${layer} hexport_platform GTest::gmock GTest::gtest_main)
    target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_compile_options(${name} PRIVATE -O0) # Tests take longer to optimize than to run.
    foreach(cpu IN LISTS HEXPORT_EMULATED_CPUS)
      add_test(NAME ${name}:${cpu} COMMAND ${name})
      set_tests_properties(${name}:${cpu} PROPERTIES ENVIRONMENT QEMU_CPU=${cpu})
    endforeach()
    if(NOT HEXPORT_EMULATED_CPUS)
      add_test(NAME ${name} COMMAND ${name})
    endif()
  endif()
  target_sources(${name} PRIVATE ${source})
endforeach()

# x86's VNNI kernels once more, under other names, with SIMDe in place of the compiler's intrinsics.
add_library(simde_kernels OBJECT ../src/kernels/x86/avx_vnni.cpp ../src/kernels/x86/avx512_vnni.cpp)
target_include_directories(simde_kernels SYSTEM PRIVATE kernels/simde)
target_compile_definitions(simde_kernels PRIVATE avx_vnni=simde_avx_vnni avx512_vnni=simde_avx512_vnni)
target_compile_options(simde_kernels PRIVATE -O0 -Wno-psabi)
target_link_libraries(simde_kernels PRIVATE hexport_kernels)
target_link_libraries(kernels_test PRIVATE simde_kernels)
