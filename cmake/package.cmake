# What `cmake --install` and CPack ship.
include(CMakePackageConfigHelpers)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lanecast)
get_property(libraries GLOBAL PROPERTY LANECAST_SHARED_LIBRARIES)
set_target_properties(${libraries} PROPERTIES INSTALL_RPATH $ORIGIN)

install(TARGETS lanecast_command lanecast_runtime_static ${libraries} EXPORT lanecast)
install(DIRECTORY include/lanecast TYPE INCLUDE)
install(DIRECTORY docs examples TYPE DOC PATTERN __pycache__ EXCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(EXPORT lanecast NAMESPACE lanecast:: FILE lanecast-targets.cmake DESTINATION ${config_folder})
write_basic_package_version_file(lanecast-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/lanecast-config.cmake cmake/lanecast-bundle.cmake cmake/lanecast-embed.cmake
  ${PROJECT_BINARY_DIR}/lanecast-config-version.cmake DESTINATION ${config_folder})

# Paths relative to the .pc file hold for any --prefix.
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(lanecast_pkg_config pc_name pc_libraries)
  configure_file(cmake/lanecast.pc.in ${pc_name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${pc_name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
foreach(library ${libraries})
  get_target_property(name ${library} OUTPUT_NAME)
  lanecast_pkg_config(${name} "-L\${libdir} -l${name}")
endforeach()
# By its path, since -l would find the shared library beside it.
get_target_property(needed lanecast_runtime_static INTERFACE_LINK_LIBRARIES)
list(JOIN needed " -l" needed)
lanecast_pkg_config(lanecast-runtime-static "\${libdir}/liblanecast-runtime.a -l${needed}")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The Lanecast project")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libvulkan1, mesa-vulkan-drivers | vulkan-icd, ocl-icd-libopencl1")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "pocl-opencl-icd | opencl-icd, clang, spirv-tools")
  include(CPack)
endif()
