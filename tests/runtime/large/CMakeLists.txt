add_executable(large_tensors large_tensors.cpp)
lanecast_compile_options(large_tensors)
target_link_libraries(large_tensors PRIVATE lanecast_driver)
# The real sizes need a GPU with 32 GB. This keeps the program itself right.
add_test(NAME large_tensors COMMAND large_tensors opencl 131 257)
