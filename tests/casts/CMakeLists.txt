lanecast_test_suite(casts lanecast_harness)

add_subdirectory(${PROJECT_SOURCE_DIR}/tools/handwritten handwritten)
add_test(NAME handwritten COMMAND handwritten 4100)
