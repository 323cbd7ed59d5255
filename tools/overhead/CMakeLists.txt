# Built with the tests, whose hand-written kernel it shares.
add_executable(overhead EXCLUDE_FROM_ALL overhead.cpp)
lanecast_compile_options(overhead)
target_link_libraries(overhead PRIVATE runtime_kernels)
