add_executable(hexport apps/cli/main.cpp)
target_link_libraries(hexport PRIVATE ${target})
add_dependencies(hexport hexport-qnn-worker hexport-runner)

# Parsing and printing take no time to run, but their libraries take long to optimize.
target_compile_options(${target} PRIVATE -O1)
