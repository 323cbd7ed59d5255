if(LANECAST_INSTALL)
  lanecast_python_suite(package
    LANECAST_BUILD=${PROJECT_BINARY_DIR} LANECAST_BUILD_TYPE=$<CONFIG> CMAKE=${CMAKE_COMMAND} CPACK=${CMAKE_CPACK_COMMAND}
    CXX=${CMAKE_CXX_COMPILER} "CXXFLAGS=${CMAKE_CXX_FLAGS}")
endif()

# The package test builds these as a project of their own. Here they meet this project's warnings and linters.
set(embed ${PROJECT_SOURCE_DIR}/examples/embed)
add_library(embed_sources OBJECT ${embed}/embed.cpp ${embed}/embed_bundle.cpp)
lanecast_compile_options(embed_sources)
set_target_properties(embed_sources PROPERTIES UNITY_BUILD OFF)
target_include_directories(embed_sources PRIVATE ${PROJECT_SOURCE_DIR}/include)
lanecast_add_bundle(embed_sources axpy_bundle ${embed}/axpy.lc TARGETS portable)
