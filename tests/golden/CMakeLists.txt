add_subdirectory(samples)
lanecast_test_suite(golden lanecast_samples)

add_custom_target(update_goldens
  COMMAND ${CMAKE_COMMAND} -E env LANECAST_UPDATE_GOLDENS=1 $<TARGET_FILE:golden_test> --gtest_filter=Golden.Matches*
  DEPENDS golden_test VERBATIM USES_TERMINAL)
