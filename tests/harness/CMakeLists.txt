lanecast_component(harness lanecast_backend lanecast_runtime GTest::gtest)
target_include_directories(lanecast_harness PUBLIC ${PROJECT_SOURCE_DIR}/tests)
