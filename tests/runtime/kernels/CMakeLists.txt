# A hand-written kernel, so that the runtime is tested and measured without the compiler.
find_program(LANECAST_GLSLANG glslangValidator REQUIRED)

foreach(by_address 0 1)
  foreach(spilled 0 1)
    set(module ${CMAKE_CURRENT_BINARY_DIR}/affine_${by_address}${spilled}.inc)
    add_custom_command(OUTPUT ${module} DEPENDS affine.comp VERBATIM
      COMMAND ${LANECAST_GLSLANG} --quiet --target-env vulkan1.1 -x -e affine --source-entrypoint main
        -DBY_ADDRESS=${by_address} -DSPILLED=${spilled} -o ${module} ${CMAKE_CURRENT_SOURCE_DIR}/affine.comp)
    list(APPEND modules ${module})
  endforeach()
endforeach()

add_library(runtime_kernels STATIC affine.cpp ${modules})
lanecast_compile_options(runtime_kernels)
target_include_directories(runtime_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(runtime_kernels PUBLIC lanecast_runtime)
