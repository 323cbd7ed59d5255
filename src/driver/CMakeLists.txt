add_subdirectory(backend)
add_subdirectory(builder)
add_subdirectory(calls)
add_subdirectory(compiler)

lanecast_shared_library(lanecast lanecast lanecast_calls lanecast_driver)
lanecast_shared_library(runtime lanecast-runtime lanecast_calls)
