# Only headers are needed of OpenCL and Vulkan: both loaders are opened at run time.
find_path(LANECAST_OPENCL_INCLUDE CL/cl.h REQUIRED)
find_path(LANECAST_VULKAN_INCLUDE vulkan/vulkan.h REQUIRED)
find_path(LANECAST_VOLK_INCLUDE volk.c REQUIRED)
find_path(LANECAST_SPIRV_INCLUDE spirv/unified1/spirv.hpp REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

lanecast_component(runtime lanecast_support SQLite::SQLite3 ZLIB::ZLIB PkgConfig::xxhash ${CMAKE_DL_LIBS})
target_sources(lanecast_runtime PRIVATE ${LANECAST_VOLK_INCLUDE}/volk.c)
target_include_directories(lanecast_runtime SYSTEM PRIVATE
  ${LANECAST_OPENCL_INCLUDE} ${LANECAST_VULKAN_INCLUDE} ${LANECAST_VOLK_INCLUDE} ${LANECAST_SPIRV_INCLUDE})
# volk's function pointers have the names of Vulkan's functions, and must not replace them in the embedding program.
set_target_properties(lanecast_runtime PROPERTIES C_VISIBILITY_PRESET hidden)
