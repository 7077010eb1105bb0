add_executable(hexport apps/cli/main.cpp)
target_link_libraries(hexport PRIVATE ${target})
add_dependencies(hexport hexport-qnn-worker hexport-runner)

target_compile_options(hexport PRIVATE -Og)
