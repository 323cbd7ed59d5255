add_subdirectory(kernels)
add_subdirectory(fakes)
add_subdirectory(plugin)
add_subdirectory(overhead)
add_subdirectory(large)

lanecast_test_suite(runtime runtime_kernels)
add_dependencies(runtime_test runtime_plugin)
target_compile_definitions(runtime_test PRIVATE LANECAST_PLUGIN="$<TARGET_FILE:runtime_plugin>")
