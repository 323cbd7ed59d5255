lanecast_test_suite(floor lanecast_harness lanecast_schedule lanecast_frontend lanecast_reference)
target_sources(floor_test PRIVATE ../schedule/programs.cpp)
