pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
lanecast_component(frontend lanecast_support PkgConfig::utf8proc)
