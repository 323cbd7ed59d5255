cmake_minimum_required(VERSION 3.25)
project(lanecast VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "Tensor expressions on OpenCL and Vulkan")

option(LANECAST_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(LANECAST_INSTALL "Install the command, the libraries and the headers" ${PROJECT_IS_TOP_LEVEL})
option(LANECAST_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# Another project builds Lanecast but does not edit it, and a folder compiles far quicker as one unit.
if(NOT PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
include(GNUInstallDirs)
include(cmake/components.cmake)
include(cmake/lanecast-bundle.cmake)

foreach(folder support ir program frontend reference schedule codegen_opencl codegen_spirv runtime driver glsl)
  add_subdirectory(src/${folder})
endforeach()
add_subdirectory(tools)

if(LANECAST_INSTALL)
  include(cmake/package.cmake)
endif()

if(LANECAST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
