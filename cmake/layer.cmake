# hexport_layer(<folder> [FREESTANDING | HOST] [COLD] [USES <layer>...] [LIBRARIES <target>...])
#
# Makes one library of src/<folder>. A layer goes by its folder's last name, so runtime/qnn is `qnn` and makes the target
# hexport_qnn. Its sources may include the layers that it USES and whatever those may include; scripts/check_layers.py
# reads these calls and holds the sources to them. A HOST layer is left out of what is built for a device, even where
# another USES it. A COLD one only parses, prints or waits, so it is not worth optimizing hard. A folder with more to say
# about its build says it in a layer.cmake of its own.
function(hexport_layer folder)
  cmake_parse_arguments(layer "FREESTANDING;HOST;COLD" "" "USES;LIBRARIES" ${ARGN})
  if(layer_HOST AND NOT HEXPORT_TOOLCHAIN)
    return()
  endif()
  cmake_path(GET folder FILENAME name)
  set(target hexport_${name})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)
  list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
  add_library(${target} STATIC ${sources} ${PROJECT_SOURCE_DIR}/CMakeLists.txt)
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PUBLIC ${layer_LIBRARIES})
  foreach(used IN LISTS layer_USES)
    if(HEXPORT_TOOLCHAIN OR TARGET hexport_${used})
      target_link_libraries(${target} PUBLIC hexport_${used})
    endif()
  endforeach()
  if(layer_COLD)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Og>)
  endif()
  if(layer_FREESTANDING)
    target_compile_options(${target} PRIVATE -fno-exceptions -fno-rtti -fno-threadsafe-statics)
  endif()
  if(name IN_LIST HEXPORT_HOT_LAYERS) # Those that a build for debugging optimizes all the same.
    target_compile_options(${target} PRIVATE -Og)
  endif()
  include(${folder}/layer.cmake OPTIONAL)
endfunction()
