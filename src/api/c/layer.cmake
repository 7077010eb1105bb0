# abidiff reads the header's types from the debug information, which an installation strips.
target_compile_options(${target} PRIVATE -g)

target_compile_definitions(${target} PRIVATE HEXPORT_TOOLCHAIN=$<BOOL:${HEXPORT_TOOLCHAIN}>)
add_library(hexport_shared SHARED $<TARGET_OBJECTS:${target}>)
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
set_target_properties(hexport_shared PROPERTIES
  OUTPUT_NAME hexport EXPORT_NAME hexport VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} LINK_DEPENDS ${exports} LINKER_LANGUAGE CXX)
target_link_libraries(hexport_shared PRIVATE ${target})
target_link_options(hexport_shared PRIVATE LINKER:--version-script=${exports},--no-undefined,--as-needed,--gc-sections,-O2)
# The kernels of AVX2 and of AVX-VNNI have much code in common, which only some linkers keep once. Nothing in the
# library compares the addresses of functions.
include(CheckLinkerFlag)
set(folding -fuse-ld=gold LINKER:--icf=all,--exclude-libs,ALL)
check_linker_flag(CXX "${folding}" HEXPORT_LINKER_FOLDS)
target_link_options(hexport_shared PRIVATE "$<$<AND:$<CONFIG:Release>,$<BOOL:${HEXPORT_LINKER_FOLDS}>>:${folding}>")
target_include_directories(hexport_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
add_dependencies(hexport_shared hexport-qnn-worker)

# The library stays under 2 MB. It keeps only the functions that it reaches, and the layers that only check, parse and
# wait are built to be small, but for the files of theirs that say otherwise.
set(small executor platform qnn arrays json onnx sessions text generation c ir decoder bundle simulator htp passes
          vision predictions train)
foreach(layer ${small} kernels ops steps toolkit common quant)
  if(TARGET hexport_${layer})
    target_compile_options(hexport_${layer} PRIVATE -ffunction-sections -fdata-sections
                           "$<$<AND:$<CONFIG:Release>,$<IN_LIST:${layer},${small}>>:-Oz>")
  endif()
endforeach()
foreach(layer kernels ops steps) # Nothing that these call may throw.
  target_compile_options(hexport_${layer} PRIVATE $<$<CONFIG:Release>:-fno-asynchronous-unwind-tables>)
endforeach()
target_compile_options(hexport_sessions PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>) # Of std::stop_source.
set_source_files_properties(compiler/targets/htp/simulate.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
