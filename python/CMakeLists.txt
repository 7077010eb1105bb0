find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# nanobind's own sources are not ours to lint or warn of.
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
set(CMAKE_UNITY_BUILD OFF)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS native.cpp jobs.cpp)
target_compile_options(nanobind-static PRIVATE -w)
set_target_properties(_native PROPERTIES EXPORT_COMPILE_COMMANDS ON)

# A wheel holds no links, so the module has the library within it.
target_link_libraries(_native PRIVATE hexport_c hexport_job_flags)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL,--as-needed)
install(TARGETS _native DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)

# An installation takes the board's runner from the folder beside this build's. Under pip, nothing else would make it.
if(SKBUILD AND NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  find_program(CROSS_COMPILER aarch64-linux-gnu-g++)
  find_file(CROSS_LIBRARIES libutf8proc.a PATHS /usr/lib/aarch64-linux-gnu NO_DEFAULT_PATH)
  if(CROSS_COMPILER AND CROSS_LIBRARIES)
    add_custom_target(board_runner ALL
      COMMAND ${CMAKE_COMMAND} --preset aarch64 -DHEXPORT_WERROR=${HEXPORT_WERROR}
      COMMAND ${CMAKE_COMMAND} --build --preset aarch64 --target hexport-runner
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} USES_TERMINAL)
    add_dependencies(board_runner hexport) # One after the other, as each takes every core.
  else()
    message(WARNING "This package will have no runner for aarch64 boards, which `hexport deploy` needs. "
                    "To get one, run `scripts/install-deps --cross` in hexport's source, and install again.")
  endif()
endif()
