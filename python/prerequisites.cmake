# pip cannot install system packages, so name all that are missing at once, as Debian does.
set(missing)
include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
else()
  list(APPEND missing g++)
  list(APPEND CMAKE_SYSTEM_INCLUDE_PATH /usr/include)
endif()

find_package(Python COMPONENTS Interpreter Development.Module)
if(NOT Python_Development.Module_FOUND)
  list(APPEND missing python3-dev)
endif()

if(NOT lanecast_ROOT)
  find_package(PkgConfig)
  if(NOT PKG_CONFIG_FOUND)
    list(APPEND missing pkgconf)
  endif()
  set(packages libfmt-dev libcli11-dev nlohmann-json3-dev libxxhash-dev libsqlite3-dev libzip-dev libutf8proc-dev
    opencl-c-headers libvulkan-dev libvulkan-volk-dev spirv-headers)
  set(headers fmt/core.h CLI/CLI.hpp nlohmann/json.hpp xxhash.h sqlite3.h zip.h utf8proc.h
    CL/cl.h vulkan/vulkan.h volk.c spirv/unified1/spirv.hpp11)
  foreach(package header IN ZIP_LISTS packages headers)
    find_path(folder_of_${package} ${header} NO_CACHE)
    if(NOT folder_of_${package})
      list(APPEND missing ${package})
    endif()
  endforeach()
endif()

if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "Building Lanecast needs system packages that are missing. On Debian or Ubuntu, run:\n"
    "  sudo apt-get install ${missing}\n")
endif()
