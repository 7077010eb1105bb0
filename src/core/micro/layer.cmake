target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include)

# The whole core as one archive, for a firmware's own build to link. On a host it is built only when asked for.
add_library(hexport-micro STATIC)
foreach(layer base ops kernels steps executor micro)
  target_sources(hexport-micro PRIVATE $<TARGET_OBJECTS:hexport_${layer}>)
endforeach()
target_include_directories(hexport-micro PUBLIC ${PROJECT_SOURCE_DIR}/include)
set_target_properties(hexport-micro PROPERTIES LINKER_LANGUAGE CXX ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(HEXPORT_BARE_METAL)
  install(TARGETS hexport-micro DESTINATION lib)
  install(FILES ${PROJECT_SOURCE_DIR}/include/hexport/micro.h DESTINATION include/hexport)
else()
  set_target_properties(${target} hexport-micro PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
