target_compile_definitions(${target} PRIVATE HEXPORT_VERSION="${PROJECT_VERSION}")
