find_package(GTest REQUIRED)
# The system's own Python is the one that has the distribution's NumPy.
find_program(LANECAST_TEST_PYTHON python3 HINTS /usr/bin REQUIRED)

# Keeps a test out of the user's kernel cache, and away from their choice of device.
function(lanecast_isolate_test name)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT_MODIFICATION
    LANECAST_CACHE_DIR=set:${CMAKE_CURRENT_BINARY_DIR}/cache LANECAST_DEVICE=unset: PYTHONDONTWRITEBYTECODE=set:1)
endfunction()

# Makes the present folder's sources the GoogleTest program NAME_test, linked to the remaining arguments.
function(lanecast_test_suite name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  lanecast_compile_options(${name}_test)
  target_compile_options(${name}_test PRIVATE -O0)  # Tests take far longer to optimise than to run.
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name}_test PRIVATE LANECAST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name}_test PRIVATE GTest::gmock GTest::gtest_main ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_test)
  lanecast_isolate_test(${name})
endfunction()

# Runs the present folder's test_*.py files as the test NAME, with the command's path in $LANECAST.
function(lanecast_python_suite name)
  add_test(NAME ${name} COMMAND ${LANECAST_TEST_PYTHON} -m unittest discover -s ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "LANECAST=$<TARGET_FILE:lanecast_command>;${ARGN}")
  lanecast_isolate_test(${name})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
