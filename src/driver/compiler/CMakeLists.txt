lanecast_component(driver lanecast_calls lanecast_backend lanecast_schedule lanecast_frontend lanecast_reference)

# The kernel cache tells one compiler from another by a digest of its sources.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.cpp ${PROJECT_SOURCE_DIR}/src/*.h)
set(script ${PROJECT_SOURCE_DIR}/cmake/compiler-identity.cmake)
set(identity ${CMAKE_CURRENT_BINARY_DIR}/identity.cpp)
add_custom_command(OUTPUT ${identity} DEPENDS ${sources} ${script}
  COMMAND ${CMAKE_COMMAND} "-Dsources=${sources}" -Doutput=${identity} -P ${script} VERBATIM)
target_sources(lanecast_driver PRIVATE ${identity})
