# One library is both a Vulkan and an OpenCL driver, which the real loaders find through these files.
add_library(fake_driver SHARED driver/machine.cpp driver/opencl.cpp driver/vulkan.cpp)
lanecast_compile_options(fake_driver)
set_target_properties(fake_driver PROPERTIES UNITY_BUILD OFF)
target_include_directories(fake_driver PRIVATE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(fake_driver SYSTEM PRIVATE ${LANECAST_OPENCL_INCLUDE} ${LANECAST_VULKAN_INCLUDE})
file(GENERATE OUTPUT vendors/fake.icd CONTENT "$<TARGET_FILE:fake_driver>\n")
file(GENERATE OUTPUT fake.json CONTENT
  [[{"file_format_version": "1.0.0", "ICD": {"library_path": "$<TARGET_FILE:fake_driver>", "api_version": "1.1.0"}}]])

lanecast_test_suite(fake_drivers runtime_kernels lanecast_driver fake_driver)
target_compile_definitions(fake_drivers_test PRIVATE LANECAST_FAKES_DIR="${CMAKE_CURRENT_BINARY_DIR}")
