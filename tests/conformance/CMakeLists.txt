foreach(device opencl vulkan host)
  add_test(NAME conformance_${device} COMMAND ${LANECAST_TEST_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/run.py
    --lanecast $<TARGET_FILE:lanecast_command> ${device})
  lanecast_isolate_test(conformance_${device})
endforeach()
