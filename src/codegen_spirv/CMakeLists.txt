find_package(SPIRV-Headers REQUIRED)
lanecast_component(codegen_spirv lanecast_ir)
target_link_libraries(lanecast_codegen_spirv PRIVATE SPIRV-Headers::SPIRV-Headers)
