# What reads a bundle in the layers above `generation`. Linking those layers would build the whole compiler.
set(bundle_readers compiler/bundle/bundle_reader.cpp api/device/strip.cpp)
list(TRANSFORM bundle_readers PREPEND ${PROJECT_SOURCE_DIR}/src/)

if(HEXPORT_FUZZ)
  add_custom_target(fuzzers)

  # hexport_fuzzer(<name> USES <layer>... [SOURCES <file>...]) makes fuzz-<name> of targets/<name>.cpp.
  function(hexport_fuzzer name)
    cmake_parse_arguments(fuzzer "" "" "USES;SOURCES" ${ARGN})
    add_executable(fuzz-${name} libfuzzer.cpp scratch.cpp targets/${name}.cpp ${fuzzer_SOURCES})
    add_dependencies(fuzzers fuzz-${name})
    list(TRANSFORM fuzzer_USES PREPEND hexport_)
    target_link_libraries(fuzz-${name} PRIVATE ${fuzzer_USES})
    target_include_directories(fuzz-${name} PRIVATE ${PROJECT_SOURCE_DIR})
    target_compile_definitions(fuzz-${name} PRIVATE HEXPORT_FUZZ_TARGET=try_${name})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  endfunction()

  hexport_fuzzer(npy USES arrays)
  hexport_fuzzer(safetensors USES arrays)
  hexport_fuzzer(lists USES sessions classes)
  hexport_fuzzer(tokenizer USES text SOURCES mutators/json.cpp)
  hexport_fuzzer(bundle USES answers ir SOURCES mutators/bundle.cpp ${bundle_readers})
  hexport_fuzzer(onnx USES import SOURCES mutators/protobuf.cpp)
  hexport_fuzzer(configs USES import SOURCES mutators/json.cpp)
  hexport_fuzzer(requests USES server SOURCES mutators/json.cpp)

  # Following each comparison in the kernels would only slow them down.
  target_compile_options(hexport_kernels PRIVATE -fno-sanitize=fuzzer-no-link -Wno-unused-command-line-argument)

  # With so much instrumentation, these would take minutes to optimize, and little of the time is spent in them.
  foreach(target hexport_answers hexport_archives hexport_classes hexport_fetch hexport_generation hexport_kernels hexport_onnx
                 hexport_http hexport_qnn hexport_run hexport_server hexport_sessions hexport_text
                 hexport_vision fuzz-bundle fuzz-configs)
    target_compile_options(${target} PRIVATE -O0)
  endforeach()
  return()
endif()

# Without libFuzzer, one of the unit tests replays the regressions.
find_package(GTest REQUIRED)
file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)
add_executable(fuzz_test replay_test.cpp scratch.cpp ${targets} ${bundle_readers})
target_link_libraries(fuzz_test PRIVATE hexport_server hexport_import hexport_classes GTest::gtest_main)
target_include_directories(fuzz_test PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(fuzz_test PRIVATE REGRESSIONS="${CMAKE_CURRENT_SOURCE_DIR}/regressions")
target_compile_options(fuzz_test PRIVATE -O0)
add_dependencies(unit_tests fuzz_test)
add_test(NAME fuzz_test COMMAND fuzz_test)

# Never built: it is here so that clang-tidy reads these too.
file(GLOB mutators CONFIGURE_DEPENDS mutators/*.cpp)
add_library(fuzz_drivers OBJECT EXCLUDE_FROM_ALL libfuzzer.cpp ${mutators})
set_target_properties(fuzz_drivers PROPERTIES UNITY_BUILD OFF)
target_link_libraries(fuzz_drivers PRIVATE hexport_sessions)
target_include_directories(fuzz_drivers PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(fuzz_drivers PRIVATE HEXPORT_FUZZ_TARGET=try_npy)
