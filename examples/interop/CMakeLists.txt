cmake_minimum_required(VERSION 3.25)
project(interop CXX)

find_package(lanecast REQUIRED COMPONENTS runtime)
find_package(Vulkan REQUIRED)

add_executable(vulkan_filter vulkan_filter.cpp)
lanecast_add_bundle(vulkan_filter filters filters.lc TARGETS minimal-vulkan)
target_link_libraries(vulkan_filter PRIVATE lanecast::runtime Vulkan::Vulkan)
