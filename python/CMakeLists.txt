# The project that pip builds. With -Dlanecast_ROOT=PREFIX it packs an installed Lanecast and compiles only the binding.
cmake_minimum_required(VERSION 3.25)
project(lanecast_python LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

if(lanecast_ROOT)
  find_package(lanecast REQUIRED NO_DEFAULT_PATH PATHS ${lanecast_ROOT})
else()
  add_link_options($<$<CONFIG:Release>:-s>)
  add_subdirectory(.. lanecast EXCLUDE_FROM_ALL)
endif()

find_package(nanobind CONFIG REQUIRED)
# With its back end in a package of its own, nanobind keeps to the stable ABI in Python 3.11 too.
nanobind_add_module(_native BACKEND_MODULE nanobind_backend NB_SUPPRESS_WARNINGS native.cpp dlpack.cpp unlocked.cpp)
target_compile_options(_native PRIVATE -Wall -Wextra)
target_link_libraries(_native PRIVATE lanecast::lanecast)
add_dependencies(_native lanecast::command)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN)
# The older kind of path lets the interpreter's own count too, so conda's PyTorch still finds its newer C++ library.
target_link_options(_native PRIVATE LINKER:--disable-new-dtags)

install(TARGETS _native DESTINATION lanecast)
install(PROGRAMS $<TARGET_FILE:lanecast::command> DESTINATION lanecast)
# A wheel holds no links, so the library goes by the one name that the loader asks for.
install(FILES $<TARGET_FILE:lanecast::lanecast> DESTINATION lanecast
  RENAME $<TARGET_SONAME_FILE_NAME:lanecast::lanecast>)
