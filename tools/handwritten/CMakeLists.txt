add_executable(handwritten handwritten.cpp)
lanecast_compile_options(handwritten)
target_link_libraries(handwritten PRIVATE lanecast_glsl lanecast_driver fmt::fmt)
set_target_properties(handwritten PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
