lanecast_python_suite(golden_explain)

add_custom_target(update_explanations
  COMMAND ${CMAKE_COMMAND} -E env LANECAST_UPDATE_GOLDENS=1 LANECAST=$<TARGET_FILE:lanecast_command>
    ${LANECAST_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_explanations.py
  DEPENDS lanecast_command VERBATIM USES_TERMINAL)
add_dependencies(update_goldens update_explanations)
