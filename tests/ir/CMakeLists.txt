lanecast_test_suite(ir lanecast_ir)
