# The half of the public API that needs no compiler.
lanecast_component(calls lanecast_runtime)
set_source_files_properties(device.cpp PROPERTIES COMPILE_DEFINITIONS LANECAST_VERSION="${PROJECT_VERSION}")
target_compile_definitions(lanecast_calls PRIVATE VK_NO_PROTOTYPES)
