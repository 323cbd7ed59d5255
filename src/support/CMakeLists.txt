pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
lanecast_component(support fmt::fmt Threads::Threads PkgConfig::utf8proc)
# In objects of their own, so that only what reads source text needs utf8proc.
set_source_files_properties(characters.cpp source.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
