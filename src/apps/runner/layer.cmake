add_executable(hexport-runner apps/runner/main.cpp)
target_link_libraries(hexport-runner PRIVATE ${target})

# It is copied to devices, so it needs no library but the system's own. fmt.cpp leaves libfmt.so unneeded, and is no
# part of the layer, which hexport links too.
get_target_property(sources ${target} SOURCES)
list(FILTER sources EXCLUDE REGEX "/fmt\\.cpp$")
set_target_properties(${target} PROPERTIES SOURCES "${sources}")
add_library(own_fmt OBJECT apps/runner/fmt.cpp)
target_link_libraries(own_fmt PRIVATE fmt::fmt)
target_link_options(own_fmt INTERFACE LINKER:--as-needed,--gc-sections)
target_link_libraries(hexport-runner PRIVATE own_fmt)
target_link_libraries(hexport-qnn-worker PRIVATE own_fmt) # An x86-64 device gets that too.
target_link_options(hexport-runner PRIVATE -static-libstdc++ -static-libgcc)

target_compile_options(hexport-runner PRIVATE -Og)
target_compile_options(own_fmt PRIVATE -O1)
