find_library(LANECAST_OCLGRIND_ICD NAMES oclgrind-rt-icd PATH_SUFFIXES oclgrind REQUIRED)

add_executable(checked_kernels checked_kernels.cpp)
lanecast_compile_options(checked_kernels)
target_compile_options(checked_kernels PRIVATE -O0)
target_compile_definitions(checked_kernels PRIVATE LANECAST_KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/kernels.lc")
target_link_libraries(checked_kernels PRIVATE lanecast_samples GTest::gtest_main)

find_package(Vulkan REQUIRED)
add_executable(planted_hazard planted_hazard.cpp)
lanecast_compile_options(planted_hazard)
target_link_libraries(planted_hazard PRIVATE Vulkan::Vulkan)

foreach(checker Oclgrind Layers)
  string(TOLOWER checkers_${checker} name)
  add_test(NAME ${name} COMMAND ${LANECAST_TEST_PYTHON} -m unittest test_checkers.${checker}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_property(TEST ${name} PROPERTY ENVIRONMENT OCLGRIND_ICD=${LANECAST_OCLGRIND_ICD}
    CHECKED_KERNELS=$<TARGET_FILE:checked_kernels> PLANTED_HAZARD=$<TARGET_FILE:planted_hazard>)
  lanecast_isolate_test(${name})
endforeach()
