// Scalars, size formulas, source positions and the deep stack.

#include <gmock/gmock.h>

#include <cmath>

#include "lanecast/error.h"
#include "support/platform/deep_stack.h"
#include "support/scalar.h"
#include "support/size_expr.h"
#include "support/source.h"

namespace lanecast {
namespace {

TEST(Scalar, EveryHalfRoundTripsAndItsMidpointsRoundToEven) {
  for (const ScalarType type : {ScalarType::F16, ScalarType::BF16}) {
    const std::uint64_t infinity = float_bits(type, INFINITY);
    for (std::uint64_t bits = 0; bits + 1 < infinity; ++bits) {
      const double value = float_value(type, bits);
      const auto midpoint = static_cast<float>((value + float_value(type, bits + 1)) / 2);
      ASSERT_EQ(float_bits(type, -value), bits | 0x8000);
      ASSERT_EQ(float_bits(type, midpoint), bits + bits % 2);
      ASSERT_EQ(float_bits(type, std::nextafter(midpoint, 0.0F)), bits);
      ASSERT_EQ(float_bits(type, std::nextafter(midpoint, INFINITY)), bits + 1);
    }
    EXPECT_TRUE(std::isnan(float_value(type, float_bits(type, NAN))));
  }
  EXPECT_EQ(float_value(ScalarType::F16, 1), 0x1p-24);
  EXPECT_EQ(float_bits(ScalarType::F16, 65519), 0x7BFFU);
  EXPECT_EQ(float_bits(ScalarType::F16, 65520), 0x7C00U);
}

TEST(Scalar, CastsWrapSaturateAndRoundOnce) {
  using enum ScalarType;
  const auto cast = [](ScalarType from, ScalarType to, std::uint64_t bits) {
    return format_scalar(to, convert_bits(from, to, bits));
  };
  EXPECT_EQ(cast(I8, U32, 0xFF), "4294967295");
  EXPECT_EQ(cast(U32, I8, 0x180), "-128");
  EXPECT_EQ(cast(Bool, I32, 2), "1");
  EXPECT_EQ(cast(F64, I64, float_bits(F64, 0x1p63)), "9223372036854775807");
  EXPECT_EQ(cast(F32, U8, float_bits(F32, -3.5)), "0");
  EXPECT_EQ(cast(F32, I16, float_bits(F32, NAN)), "0");
  EXPECT_EQ(cast(F64, F16, float_bits(F64, 0.1)), "0.1");
  EXPECT_EQ(float_value(F32, convert_bits(U64, F32, (1ULL << 60) + (1ULL << 36) + 1)), 0x1p60 + 0x1p37);
}

TEST(Scalar, NamesRoundTrip) {
  for (int i = 0; i <= static_cast<int>(ScalarType::F64); ++i) {
    EXPECT_EQ(parse_scalar_type(name_of(static_cast<ScalarType>(i))), static_cast<ScalarType>(i));
  }
  EXPECT_EQ(name_of(ScalarType::BF16), "bf16");
  EXPECT_EQ(parse_scalar_type("float"), std::nullopt);
}

TEST(SizeExpr, FoldsPrintsAndEvaluates) {
  const SizeExpr n = SizeExpr::symbol(0, "N");
  const SizeExpr m = SizeExpr::symbol(1, "M");
  const std::int64_t sizes[] = {7, 0};
  EXPECT_EQ(n + 2 - 3 + 1, n);
  EXPECT_EQ((n * 1 - (m - 2)).to_string(), "N - (M - 2)");
  EXPECT_EQ(SizeExpr::make(SizeOp::Max, {ceil_div(n, 4) * m, 0}).to_string(), "max((N + 3) // 4 * M, 0)");
  EXPECT_EQ(SizeExpr::make(SizeOp::Div, {0 - n, 2}).evaluate(sizes), -4);
  EXPECT_EQ(SizeExpr::make(SizeOp::Mod, {n, m}).evaluate(sizes), 0);
  EXPECT_THROW((n * INT64_MAX).evaluate(sizes), Error);
  EXPECT_EQ(SizeExpr::make(SizeOp::And, {m, n * INT64_MAX}).evaluate(sizes), 0);
}

TEST(SizeExpr, RefusesAFormulaThatDoubles) {
  SizeExpr size = SizeExpr::symbol(0, "N");
  EXPECT_THROW(for (int i = 0; i < 64; ++i) size = size * size, Error);
}

TEST(Source, PositionsAreTheSameWithAnIndex) {
  Source plain{"a.lc", ""};
  for (int i = 0; i < 100; ++i) plain.text += "σ = 1\r\nx\ry\n";
  Source indexed = plain;
  indexed.index();
  for (std::uint32_t offset = 0; offset <= plain.text.size(); ++offset) {
    ASSERT_EQ(indexed.describe({offset}, "m"), plain.describe({offset}, "m"));
  }
  EXPECT_EQ(plain.describe({15}, "m"), "a.lc:4:3: error: m\nσ = 1\n  ^");
  EXPECT_EQ(plain.describe({}, "m"), "a.lc: error: m");
}

TEST(Source, ShowsOnlyPrintableTextNearThePlace) {
  const Source source{"a.lc", std::string(5000, 'a') + "\x1B\xFF\xC2\x9B" + std::string(5000, 'b')};
  const std::string message = source.describe({5000}, "m");
  EXPECT_THAT(message, testing::HasSubstr("a?\?\?\?b"));
  EXPECT_LT(message.size(), 400U);
}

int descend(int depth) {
  volatile char frame[256] = {1};
  return depth == 0 ? 0 : descend(depth - 1) + frame[0];
}

TEST(DeepStack, HoldsDeepRecursionNestsAndRethrows) {
  int depth = 0;
  run_on_deep_stack([&] { run_on_deep_stack([&] { depth = descend(200'000); }); });
  EXPECT_EQ(depth, 200'000);
  EXPECT_THROW(run_on_deep_stack([] { throw Error(ErrorKind::Data, "x"); }), Error);
}

}  // namespace
}  // namespace lanecast
