find_package(GTest REQUIRED)

# One test program for each folder here that is named after a layer: tests/graph makes graph_test.
file(GLOB_RECURSE all_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
foreach(source IN LISTS all_tests)
  cmake_path(GET source PARENT_PATH folder)
  string(REPLACE "/" "_" name ${folder}_test)
  if(NOT TARGET ${name})
    add_executable(${name})
    hexport_layer_target(layer ${folder})
    target_link_libraries(${name} PRIVATE ${layer} hexport_platform GTest::gmock GTest::gtest_main)
    target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_compile_options(${name} PRIVATE -O0) # Tests take longer to optimize than to run.
    add_test(NAME ${name} COMMAND ${name})
  endif()
  target_sources(${name} PRIVATE ${source})
endforeach()
