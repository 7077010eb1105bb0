add_executable(hexport-runner runner/main.cpp)
target_link_libraries(hexport-runner PRIVATE ${target})

# It is copied to devices, so it needs no library but the system's own. fmt.cpp leaves libfmt.so unneeded.
set_source_files_properties(runner/fmt.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_options(hexport-runner PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed,--gc-sections)
