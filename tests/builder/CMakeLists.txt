# That this links, with only the builder's library, is itself a test.
lanecast_test_suite(builder lanecast_builder)
target_compile_definitions(builder_test PRIVATE NM="${CMAKE_NM}")
