add_executable(build_pipelines build_pipelines.cpp)
lanecast_compile_options(build_pipelines)
target_compile_options(build_pipelines PRIVATE -O0)
target_include_directories(build_pipelines SYSTEM PRIVATE ${LANECAST_VULKAN_INCLUDE})
target_link_libraries(build_pipelines PRIVATE lanecast_driver)

lanecast_python_suite(amd_compiler
  BUILD_PIPELINES=$<TARGET_FILE:build_pipelines> PYTHONPATH=${PROJECT_SOURCE_DIR}/tools/bench)
# A long test starts early, so that no core is left idle at the end.
set_tests_properties(amd_compiler PROPERTIES COST 100)
