target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include)
