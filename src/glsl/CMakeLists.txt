# Debian's glslang package refers to the targets of SPIRV-Tools without finding them.
find_package(SPIRV-Tools-opt QUIET)
find_package(glslang QUIET)
if(NOT glslang_FOUND)
  message(STATUS "glslang was not found, so lanecast::glsl is left out")
  return()
endif()

lanecast_component(glsl glslang::glslang glslang::SPIRV glslang::glslang-default-resource-limits)
lanecast_shared_library(glsl lanecast-glsl lanecast_glsl)
target_link_libraries(lanecast_glsl_shared INTERFACE lanecast::lanecast)
