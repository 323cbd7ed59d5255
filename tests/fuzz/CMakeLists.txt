option(LANECAST_FUZZ "Link the fuzz targets with libFuzzer; tests/fuzz/run sets the rest" OFF)

# Without the option a target is only compiled, which keeps it in step with what it calls.
function(lanecast_fuzz_target name)
  if(LANECAST_FUZZ)
    add_executable(fuzz_${name} ${name}.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT ${name}.cpp)
    target_compile_options(fuzz_${name} PRIVATE -O0)
  endif()
  lanecast_compile_options(fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE lanecast_support ${ARGN})
endfunction()

lanecast_fuzz_target(lc lanecast_frontend)
lanecast_fuzz_target(lcir lanecast_ir)
lanecast_fuzz_target(npy lanecast_npy)
lanecast_fuzz_target(bundle lanecast_runtime)
