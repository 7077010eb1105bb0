add_executable(hexport-runner runner/main.cpp runner/fmt.cpp)
target_link_libraries(hexport-runner PRIVATE ${target})

# It is copied to devices, so it needs no library but the system's own. fmt.cpp leaves libfmt.so unneeded, and is no
# part of the layer, which hexport links too.
get_target_property(sources ${target} SOURCES)
list(FILTER sources EXCLUDE REGEX "/fmt\\.cpp$")
set_target_properties(${target} PROPERTIES SOURCES "${sources}")
set_source_files_properties(runner/fmt.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_options(hexport-runner PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed,--gc-sections)

# Parsing and printing take no time to run, but their libraries take long to optimize.
target_compile_options(${target} PRIVATE -O1)
target_compile_options(hexport-runner PRIVATE -O1)
