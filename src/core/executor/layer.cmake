set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/core/executor/bundle_generated.h
  COMMAND ${FLATC} --cpp --cpp-std c++17 --scoped-enums -o ${generated}/core/executor ${CMAKE_CURRENT_LIST_DIR}/bundle.fbs
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/bundle.fbs)
target_sources(${target} PRIVATE ${generated}/core/executor/bundle_generated.h)
target_include_directories(${target} SYSTEM PUBLIC ${generated})
