lanecast_test_suite(glsl lanecast::glsl)
