include(${CMAKE_CURRENT_LIST_DIR}/lanecast-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/lanecast-bundle.cmake)

foreach(component ${lanecast_FIND_COMPONENTS})
  if(TARGET lanecast::${component})
    set(lanecast_${component}_FOUND TRUE)
  elseif(lanecast_FIND_REQUIRED_${component})
    set(lanecast_FOUND FALSE)
    set(lanecast_NOT_FOUND_MESSAGE "This Lanecast has no component '${component}'. The components are lanecast, \
runtime, runtime_static, ir, command and, if it was built, glsl.")
  endif()
endforeach()
