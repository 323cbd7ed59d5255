# lanecast_add_bundle(<target> <name> <file.lc> [KERNELS <kernel>...] [TARGETS <target>...] [BINDINGS <N=4096>...])
#
# Compiles the file when <target> is built, and puts the bundle into it. <target> can then include "<name>.h",
# which declares `lanecast::Program <name>()`. Link it to lanecast::runtime or lanecast::lanecast.
function(lanecast_add_bundle target name file)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "KERNELS;TARGETS;BINDINGS")
  if(arg_UNPARSED_ARGUMENTS OR NOT name MATCHES "^[A-Za-z_][A-Za-z0-9_]*$")
    message(FATAL_ERROR "lanecast_add_bundle takes a target, a C++ name, a file, and KERNELS, TARGETS or BINDINGS")
  endif()
  list(TRANSFORM arg_KERNELS PREPEND --kernel=)
  list(TRANSFORM arg_TARGETS PREPEND --target=)
  get_filename_component(source "${file}" ABSOLUTE)
  get_filename_component(source_folder "${source}" DIRECTORY)
  get_filename_component(source_name "${source}" NAME)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}_bundles")
  set(embed "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/lanecast-embed.cmake")

  # Messages in the bundle name the file, so it is compiled from its own folder to keep the build's paths out.
  add_custom_command(
    OUTPUT "${folder}/${name}.cpp" "${folder}/${name}.h" "${folder}/${name}.lcb"
    COMMAND lanecast::command compile "${source_name}" ${arg_BINDINGS} ${arg_KERNELS} ${arg_TARGETS}
            --emit bundle -o "${folder}/${name}.lcb"
    COMMAND "${CMAKE_COMMAND}" "-Dfolder=${folder}" "-Dname=${name}" -P "${embed}"
    DEPENDS "${source}" "${embed}" lanecast::command
    WORKING_DIRECTORY "${source_folder}"
    COMMENT "Compiling ${source_name}"
    VERBATIM)
  target_sources(${target} PRIVATE "${folder}/${name}.cpp" "${folder}/${name}.h")
  target_include_directories(${target} PRIVATE "${folder}")
endfunction()
