target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(${target} PUBLIC HEXPORT_VERSION="${PROJECT_VERSION}")
