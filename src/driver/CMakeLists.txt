add_subdirectory(backend)
add_subdirectory(calls)
add_subdirectory(compiler)
