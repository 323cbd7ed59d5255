// Checks that carry the offending value.

#include "emulation/targets.h"
#include "ir/text.h"
#include "support/named_targets.h"

namespace lanecast::emulation_test {
namespace {

/// The message in the interpreter, which every device must give too, with and without 64-bit integers.
std::string fault_of(const std::string& body, const std::vector<std::int64_t>& x) {
  const std::string text = "lcir 1 kernel k(x: i64[8]) -> (y: i32[1]) {" + body + "}";
  const harness::Inputs inputs = {{harness::bytes_of(x)}};
  const ir::Module printed = harness::parse(ir::print(harness::parse(text)));
  const std::string message = error_of(ErrorKind::Data, [&] { harness::interpret(printed, inputs); });
  for (const auto& device : harness::devices()) {
    for (const Target& target : {device->target(), named_target("minimal", device->target().format)}) {
      const Executable code = harness::compile(harness::parse(text), target);
      EXPECT_EQ(error_of(ErrorKind::Data, [&] { harness::run(device, code, inputs); }), message) << target.name;
    }
  }
  return message;
}

TEST(Checks, GiveTheValueOfTheFirstFailingLane) {
  const std::string body = R"(let v = x[0 +: 8]  check(v >= 0 && v < 10, "a{{}}.lc: {} is out of range # {{}}", v))";
  EXPECT_EQ(fault_of(body, {1, 2, 3, 4, 5, -7000000000, 6, 99}), "a{}.lc: -7000000000 is out of range # {}");
  EXPECT_EQ(fault_of(body, {1, 2, 3, 4, 5, 6, 7, 8}), "no error");
}

TEST(Checks, ExtendANarrowValueByItsOwnSign) {
  const std::vector<std::int64_t> x(8, -3);
  EXPECT_EQ(fault_of(R"(check(x[0] > 0, "{}", i8(x[0])))", x), "-3");
  EXPECT_EQ(fault_of(R"(check(x[0] > 0, "{}", u32(x[0])))", x), "4294967293");
}

TEST(Checks, KeepEachValueWithItsOwnMessage) {
  const std::string two = R"(check(x[0] < 0, "first {}", x[0])  check(x[1] < 0, "second {}", x[1]))";
  const std::vector<std::int64_t> x = {1, 2, 3, 4, 5, 6, 7, 8};
  EXPECT_EQ(fault_of(two, x), "first 1");
  EXPECT_EQ(fault_of(two + R"( check(x[2] < 0, "plain"))", x), "plain");
  EXPECT_EQ(fault_of(R"(check(x[2] < 0, "plain {}"))", x), "plain {}");
}

TEST(Checks, NeedAPlaceForTheValue) {
  const auto parse = [] { harness::parse(R"(lcir 1 kernel k(n: i32) -> (y: i32[1]) { check(n < 0, "bad", n) })"); };
  EXPECT_NE(error_of(ErrorKind::Program, parse).find("needs {} in its place"), std::string::npos);
}

}  // namespace
}  // namespace lanecast::emulation_test
