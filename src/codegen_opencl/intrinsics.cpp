// Helper functions, in portable OpenCL C or in NVIDIA's inline PTX.

#include <string>
#include <string_view>

#include "codegen_opencl/printer.h"
#include "support/fail.h"

namespace lanecast::codegen_opencl {
namespace {

using ir::Type;

constexpr Type kWord{ScalarType::U32};
constexpr Type kFloat{ScalarType::F32};

bool has_ptx(const Printer& printer) { return printer.target().quirks.inline_ptx != 0; }

/// Defines a function of one parameter, `x`.
std::string define_unary(Printer& printer, const std::string& name, Type parameter, Type result,
                         std::string_view body) {
  return printer.define(name, [&] {
    return fmt::format("static inline {} {}({} x) {{\n{}}}", type_name(result), name, type_name(parameter), body);
  });
}

/// Defines the function that applies `single` to each of `count` parts of a vector.
std::string define_for_parts(Printer& printer, const std::string& single, Type parameter, Type result, int count) {
  if (count == 1) return single;
  std::string calls;
  for (int part = 0; part < count; ++part) {
    const Text argument = swizzle({"x"}, part * parameter.lanes, parameter.lanes);
    calls += fmt::format("{}{}({})", part > 0 ? ", " : "", single, argument.code);
  }
  const Type whole = result.with_lanes(result.lanes * count);
  return define_unary(printer, fmt::format("{}_x{}", single, count), parameter.with_lanes(parameter.lanes * count),
                      whole, fmt::format("  return ({})({});\n", type_name(whole), calls));
}

/// The same for a function of several `parameters`, each a letter, that have its result's type.
std::string define_for_lanes(Printer& printer, const std::string& single, Type type, std::string_view parameters) {
  if (type.lanes == 1) return single;
  const std::string name = fmt::format("{}_x{}", single, type.lanes);
  return printer.define(name, [&] {
    const auto listed = [&](const auto& spell) {
      std::string list;
      for (const char parameter : parameters) list += (list.empty() ? "" : ", ") + spell(std::string(1, parameter));
      return list;
    };
    std::string calls;
    for (int lane = 0; lane < type.lanes; ++lane) {
      calls += fmt::format("{}{}({})", lane > 0 ? ", " : "", single,
                           listed([&](const std::string& vector) { return swizzle({vector}, lane, 1).code; }));
    }
    return fmt::format("static inline {0} {1}({2}) {{\n  return ({0})({3});\n}}", type_name(type), name,
                       listed([&](const std::string& vector) { return type_name(type) + " " + vector; }), calls);
  });
}

std::string_view ptx_instruction(ir::Op op) {
  switch (op) {
    case ir::Op::NativeExp2: return "ex2";
    case ir::Op::NativeLog2: return "lg2";
    case ir::Op::NativeSqrt: return "sqrt";
    case ir::Op::NativeRsqrt: return "rsqrt";
    default: return "rcp";
  }
}

}  // namespace

std::string unpack_f16_function(Printer& printer, int words) {
  if (!has_ptx(printer)) {
    const std::string body = fmt::format(
        "  const ushort{0} halves = as_ushort{0}(x);\n"
        "  return vload_half{0}(0, (const half*)&halves);\n",
        words * 2);
    return define_unary(printer, fmt::format("lc_unpack_f16_x{}", words), kWord.with_lanes(words),
                        kFloat.with_lanes(words * 2), body);
  }
  const std::string single = define_unary(printer, "lc_unpack_f16", kWord, kFloat.with_lanes(2), R"(  float low, high;
  __asm__("{ .reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
          : "=f"(low), "=f"(high) : "r"(x));
  return (float2)(low, high);
)");
  return define_for_parts(printer, single, kWord, kFloat.with_lanes(2), words);
}

std::string pack_halves_function(Printer& printer, ScalarType half, int words) {
  if (printer.target().quirks.inline_ptx < kFirstPtxWithPackedConversion) {
    const std::string body = fmt::format(
        "  ushort{0} halves;\n"
        "  vstore_half{0}_rte(x, 0, (half*)&halves);\n"
        "  return as_{1}(halves);\n",
        words * 2, type_name(kWord.with_lanes(words)));
    return define_unary(printer, fmt::format("lc_pack_f16_x{}", words), kFloat.with_lanes(words * 2),
                        kWord.with_lanes(words), body);
  }
  const std::string body = fmt::format(R"(  uint word;
  __asm__("cvt.rn.{}x2.f32 %0, %2, %1;" : "=r"(word) : "f"(x.s0), "f"(x.s1));
  return word;
)",
                                       name_of(half));
  const std::string single =
      define_unary(printer, fmt::format("lc_pack_{}", name_of(half)), kFloat.with_lanes(2), kWord, body);
  return define_for_parts(printer, single, kFloat.with_lanes(2), kWord, words);
}

std::string multiply_subtract_function(Printer& printer, ScalarType half, int words) {
  const std::string single = fmt::format("lc_mul_sub_{}", name_of(half));
  printer.define(single, [&] {
    return fmt::format(R"(static inline uint {0}(uint x, uint y, uint z) {{
  uint pair;
  __asm__("{{ .reg .b32 n; neg.{1}x2 n, %3; fma.rn.{1}x2 %0, %1, %2, n; }}" : "=r"(pair) : "r"(x), "r"(y), "r"(z));
  return pair;
}})",
                       single, name_of(half));
  });
  return define_for_lanes(printer, single, kWord.with_lanes(words), "xyz");
}

std::string native_maths_function(Printer& printer, ir::Op op, int lanes) {
  if (!has_ptx(printer)) return op == ir::Op::NativeReciprocal ? "native_recip" : std::string(name_of(op));
  // NVIDIA's built-ins keep subnormals, which takes three more instructions.
  const std::string body = fmt::format(R"(  float y;
  __asm__("{}.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
)",
                                       ptx_instruction(op));
  const std::string single = define_unary(printer, fmt::format("lc_{}", ptx_instruction(op)), kFloat, kFloat, body);
  return define_for_parts(printer, single, kFloat, kFloat, lanes);
}

std::string min_max_function(Printer& printer, ir::Op op, Type type) {
  if (is_integer(type.scalar)) return std::string(name_of(op));
  const std::string single = fmt::format("lc_{}", name_of(op));
  printer.define(single, [&] {
    return fmt::format(R"(static inline float {}(float x, float y) {{
  float z;
  __asm__("{}.NaN.f32 %0, %1, %2;" : "=f"(z) : "f"(x), "f"(y));
  return z;
}})",
                       single, name_of(op));
  });
  return define_for_lanes(printer, single, type, "xy");
}

std::string shuffle_function(Printer& printer, ScalarType type) {
  if (!has_ptx(printer)) bug("target '{}' has subgroups, but OpenCL C 1.2 cannot shuffle", printer.target().name);
  const std::string name = "lc_shuffle_" + type_name({type});
  return printer.define(name, [&] {
    return fmt::format(R"(static inline {0} {1}({0} value, int source, int width) {{
  {0} result;
  __asm__ volatile("shfl.sync.idx.b32 %0, %1, %2, %3, 0xffffffff;"
                   : "={2}"(result) : "{2}"(value), "r"(source), "r"((32 - width) << 8 | 31));
  return result;
}})",
                       type_name({type}), name, is_float(type) ? 'f' : 'r');
  });
}

std::string float_atomic_add_function(Printer& printer, ir::Space space) {
  if (!has_ptx(printer)) bug("target '{}' has float atomics, but OpenCL C 1.2 has none", printer.target().name);
  const std::string name = fmt::format("lc_atomic_add_{}", space_name(space));
  return printer.define(name, [&] {
    return fmt::format(R"(static inline float {}({} float* at, float value) {{
  float previous;
  __asm__ volatile("atom.{}.add.f32 %0, [%1], %2;" : "=f"(previous) : "l"(at), "f"(value) : "memory");
  return previous;
}})",
                       name, space_name(space), space == ir::Space::Shared ? "shared" : "global");
  });
}

}  // namespace lanecast::codegen_opencl
