cmake_minimum_required(VERSION 3.25)
project(embed_c C)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
find_package(lanecast REQUIRED COMPONENTS lanecast runtime_static)

# Compiles a kernel, runs it, and saves it as a bundle.
add_executable(make_bundle make_bundle.c)
target_link_libraries(make_bundle PRIVATE lanecast::lanecast)

# Runs that bundle, and needs no library of Lanecast's beside it.
add_executable(run_bundle run_bundle.c)
target_link_libraries(run_bundle PRIVATE lanecast::runtime_static)
