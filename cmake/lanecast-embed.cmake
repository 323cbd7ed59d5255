# Run by lanecast_add_bundle: turns ${folder}/${name}.lcb into C++.
file(READ "${folder}/${name}.lcb" bytes HEX)
# Compilers read a string literal a hundred times faster than a list of numbers.
string(REGEX REPLACE ".." "\\\\x\\0" bytes "${bytes}")

file(WRITE "${folder}/${name}.h" "#pragma once

#include <lanecast/runtime.h>

lanecast::Program ${name}();
")

file(WRITE "${folder}/${name}.cpp" "#include \"${name}.h\"

lanecast::Program ${name}() {
  static const char kBytes[] = \"${bytes}\";
  return lanecast::load_bundle(std::as_bytes(std::span(kBytes, sizeof kBytes - 1)), \"${name}\");
}
")
