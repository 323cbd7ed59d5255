# Random values and expressions, which the suites for maths and for whole kernels use too.
add_library(random_ir STATIC random/random.cpp random/expressions.cpp)
lanecast_compile_options(random_ir)
target_include_directories(random_ir PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(random_ir PUBLIC lanecast_ir)

lanecast_test_suite(algebra random_ir)
