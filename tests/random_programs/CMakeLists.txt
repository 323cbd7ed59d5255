find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(random_programs ${sources})
lanecast_compile_options(random_programs)
target_compile_options(random_programs PRIVATE -O0)
target_link_libraries(random_programs PRIVATE random_ir lanecast_driver lanecast_frontend CLI11::CLI11)

add_test(NAME random_programs COMMAND random_programs --count 24)
lanecast_isolate_test(random_programs)

# A GPU gets other schedules than the CPU drivers do.
add_test(NAME random_programs_for_gpus COMMAND random_programs --count 100 --targets h100-opencl h100-vulkan)
lanecast_isolate_test(random_programs_for_gpus)
