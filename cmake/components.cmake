function(lanecast_compile_options target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Contraction would make the host's arithmetic, and so folded constants, depend on the compiler.
  target_compile_options(${target} PRIVATE -Wall -Wextra -ffp-contract=off $<$<BOOL:${LANECAST_WERROR}>:-Werror>)
  # So that the linker can drop each function that nothing calls.
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_EXTENSIONS OFF CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

  # With CMAKE_UNITY_BUILD each folder is one unit, so names that are local to a file must differ within a folder.
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  # GCC takes the files that a unit includes for headers.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()

# Makes the present folder the static library lanecast_NAME, linked to the remaining arguments.
function(lanecast_component name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(lanecast_${name} STATIC ${sources})
  lanecast_compile_options(lanecast_${name})
  target_include_directories(lanecast_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(lanecast_${name} PUBLIC ${ARGN})
endfunction()

# Makes a target the library FILE, which users know as lanecast::NAME.
function(lanecast_public_library target name file)
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} EXPORT_NAME ${name} LINKER_LANGUAGE CXX)
endfunction()

# Makes libFILE.so, which users know as lanecast::NAME, from the whole of the components that follow and as much of
# their dependencies as they need. It exports only what the public headers mark.
function(lanecast_shared_library name file)
  set(target lanecast_${name}_shared)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  add_library(${target} SHARED)
  add_library(lanecast::${name} ALIAS ${target})
  foreach(component ${ARGN})
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${component}>)
  endforeach()
  target_link_libraries(${target} PRIVATE ${ARGN})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports},--as-needed,--gc-sections)
  lanecast_public_library(${target} ${name} ${file})
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports}
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  set_property(GLOBAL APPEND PROPERTY LANECAST_SHARED_LIBRARIES ${target})
endfunction()
