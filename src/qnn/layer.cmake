add_executable(hexport-qnn-worker qnn/worker_main.cpp)
target_link_libraries(hexport-qnn-worker PRIVATE ${target})
