target_compile_definitions(${target} PUBLIC HEXPORT_VERSION="${PROJECT_VERSION}")
