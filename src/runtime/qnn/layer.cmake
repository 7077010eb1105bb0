add_executable(hexport-qnn-worker runtime/qnn/worker_main.cpp)
target_link_libraries(hexport-qnn-worker PRIVATE ${target})

# The JSON library is slow to compile, and this is the one file here that needs it.
target_link_libraries(${target} PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(runtime/qnn/config_file.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
