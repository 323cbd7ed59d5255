# Only headers are needed of OpenCL and Vulkan: both loaders are opened at run time.
find_path(LANECAST_OPENCL_INCLUDE CL/cl.h REQUIRED)
find_path(LANECAST_VULKAN_INCLUDE vulkan/vulkan.h REQUIRED)
find_path(LANECAST_SPIRV_INCLUDE spirv/unified1/spirv.hpp REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

lanecast_component(runtime lanecast_support SQLite::SQLite3 ZLIB::ZLIB PkgConfig::xxhash)
target_include_directories(lanecast_runtime SYSTEM PUBLIC
  ${LANECAST_OPENCL_INCLUDE} ${LANECAST_VULKAN_INCLUDE} ${LANECAST_SPIRV_INCLUDE})
target_compile_definitions(lanecast_runtime PUBLIC CL_TARGET_OPENCL_VERSION=120 PRIVATE VK_NO_PROTOTYPES)
