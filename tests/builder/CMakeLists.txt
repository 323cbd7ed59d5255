# That this links, with only the builder's library, is itself a test.
lanecast_test_suite(builder lanecast_builder)
target_compile_definitions(builder_test PRIVATE NM="${CMAKE_NM}")

lanecast_python_suite(ir_manual
  CXX=${CMAKE_CXX_COMPILER} "CXXFLAGS=${CMAKE_CXX_FLAGS}" LANECAST_IR_LIBRARY=$<TARGET_FILE:lanecast_ir_shared>
  PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/command)
