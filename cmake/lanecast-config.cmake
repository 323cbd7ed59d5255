include(${CMAKE_CURRENT_LIST_DIR}/lanecast-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/lanecast-bundle.cmake)
