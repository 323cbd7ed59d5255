pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
lanecast_component(support fmt::fmt Threads::Threads PkgConfig::utf8proc ${CMAKE_DL_LIBS})
# In a unit of its own, so that what opens no driver does not link `dlopen`.
set_source_files_properties(platform/library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
