# Run by lanecast_add_bundle: turns ${folder}/${name}.lcb into C++.
file(READ "${folder}/${name}.lcb" bytes HEX)
string(REGEX REPLACE ".." "0x\\0," bytes "${bytes}")

file(WRITE "${folder}/${name}.h" "#pragma once

#include <lanecast/runtime.h>

lanecast::Program ${name}();
")

file(WRITE "${folder}/${name}.cpp" "#include \"${name}.h\"

lanecast::Program ${name}() {
  static const unsigned char kBytes[] = {${bytes}};
  return lanecast::load_bundle(std::as_bytes(std::span(kBytes)), \"${name}\");
}
")
