find_package(CLI11 REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

file(GLOB npy_sources CONFIGURE_DEPENDS npy/*.cpp)
add_library(lanecast_npy STATIC ${npy_sources})
lanecast_compile_options(lanecast_npy)
target_include_directories(lanecast_npy PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(lanecast_npy PRIVATE lanecast_calls fmt::fmt PkgConfig::libzip)

# The command holds the library, so that it runs wherever it is copied.
file(GLOB command_sources CONFIGURE_DEPENDS command/*.cpp)
add_executable(lanecast_command ${command_sources})
lanecast_compile_options(lanecast_command)
target_link_libraries(lanecast_command PRIVATE
  lanecast_npy lanecast_driver CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
set_target_properties(lanecast_command PROPERTIES
  OUTPUT_NAME lanecast EXPORT_NAME command RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_executable(lanecast::command ALIAS lanecast_command)
