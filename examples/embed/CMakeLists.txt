cmake_minimum_required(VERSION 3.25)
project(embed CXX)

if(NOT TARGET lanecast::lanecast)
  find_package(lanecast REQUIRED)
endif()

# Compiles its kernel as it runs.
add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE lanecast::lanecast)

# Has its kernel compiled now, and so needs only the runtime.
add_executable(embed_bundle embed_bundle.cpp)
target_link_libraries(embed_bundle PRIVATE lanecast::runtime)
lanecast_add_bundle(embed_bundle axpy_bundle axpy.lc TARGETS portable cpu)
