pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
lanecast_component(support fmt::fmt Threads::Threads PkgConfig::utf8proc ${CMAKE_DL_LIBS})
