lanecast_test_suite(schedule lanecast_harness lanecast_schedule lanecast_frontend lanecast_reference)
# A long test starts early, so that no core is left idle at the end.
set_tests_properties(schedule PROPERTIES COST 100)
