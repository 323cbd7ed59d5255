function(lanecast_compile_options target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Contraction would make the host's arithmetic, and so folded constants, depend on the compiler.
  target_compile_options(${target} PRIVATE -Wall -Wextra -ffp-contract=off $<$<BOOL:${LANECAST_WERROR}>:-Werror>)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_EXTENSIONS OFF CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# Makes the present folder the static library lanecast_NAME, linked to the remaining arguments.
function(lanecast_component name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(lanecast_${name} STATIC ${sources})
  lanecast_compile_options(lanecast_${name})
  target_include_directories(lanecast_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(lanecast_${name} PUBLIC ${ARGN})
endfunction()
