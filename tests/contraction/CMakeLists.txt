lanecast_test_suite(contraction lanecast_harness lanecast_schedule)
target_sources(contraction_test PRIVATE ../schedule/programs.cpp)
