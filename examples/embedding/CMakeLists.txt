# A project of its own, which links an installed hexport.
cmake_minimum_required(VERSION 3.16)
project(hexport_examples LANGUAGES C CXX)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)

find_package(hexport 0.1 REQUIRED)

foreach(source classify.c predict.c int8.c frame_loop.cpp chat.cpp)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE hexport::hexport)
endforeach()
