lanecast_python_suite(plan)
