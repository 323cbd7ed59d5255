lanecast_test_suite(cast_matrix lanecast_harness)
# A long test starts early, so that no core is left idle at the end.
set_tests_properties(cast_matrix PROPERTIES COST 100)
