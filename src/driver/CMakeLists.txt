add_subdirectory(backend)
add_subdirectory(builder)
add_subdirectory(calls)
add_subdirectory(compiler)

lanecast_shared_library(lanecast lanecast lanecast_calls lanecast_driver)
lanecast_shared_library(runtime lanecast-runtime lanecast_calls)

add_library(lanecast_runtime_static STATIC
  $<TARGET_OBJECTS:lanecast_calls> $<TARGET_OBJECTS:lanecast_runtime> $<TARGET_OBJECTS:lanecast_support>)
add_library(lanecast::runtime_static ALIAS lanecast_runtime_static)
lanecast_public_library(lanecast_runtime_static runtime_static lanecast-runtime)
# By name, and with C++'s own, so that a C project can link it without finding their packages.
target_link_libraries(lanecast_runtime_static INTERFACE fmt sqlite3 xxhash utf8proc z stdc++ m pthread ${CMAKE_DL_LIBS})
