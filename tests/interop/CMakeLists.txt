find_package(Vulkan REQUIRED)
find_library(LANECAST_OPENCL_LOADER NAMES OpenCL libOpenCL.so.1 REQUIRED)
set(example ${PROJECT_SOURCE_DIR}/examples/interop)

lanecast_test_suite(interop lanecast_driver Vulkan::Vulkan ${LANECAST_OPENCL_LOADER})
target_include_directories(interop_test PRIVATE ${example})

add_executable(vulkan_filter ${example}/vulkan_filter.cpp)
lanecast_compile_options(vulkan_filter)
set_target_properties(vulkan_filter PROPERTIES UNITY_BUILD OFF)
lanecast_add_bundle(vulkan_filter filters ${example}/filters.lc TARGETS minimal-vulkan)
target_link_libraries(vulkan_filter PRIVATE lanecast::runtime Vulkan::Vulkan)

lanecast_python_suite(interop_layers VULKAN_FILTER=$<TARGET_FILE:vulkan_filter> RUNTIME_TEST=$<TARGET_FILE:runtime_test> INTEROP_TEST=$<TARGET_FILE:interop_test>)
