#include "runtime/store/bundle.h"

#include "driver/helpers.h"
#include "runtime/store/archive.h"
#include "support/named_targets.h"

namespace lanecast {
namespace {

Program load_bytes(const std::string& bytes) { return load_bundle(std::as_bytes(std::span(bytes)), "b.lcb"); }

// Version 1 as it was first written. Never make this file again: it shows that old bundles still load.
TEST(Bundles, OfVersionOneStillRun) {
  const Program program = load_bundle_file(LANECAST_SOURCE_DIR "/tests/driver/samples/version-1.lcb");
  EXPECT_THAT(program.kernel_names(), ElementsAre("gather", "lookup", "total"));
  for (const char* api : {"opencl", "vulkan"}) {
    const Options options{.device = Device(api)};
    const Kernel gather = program.kernel("gather", options);
    EXPECT_THAT(gather(Floats{1, 2, 3}, std::vector{2, 0}).to_vector<float>(), ElementsAre(6, 2));
    EXPECT_THAT([&] { gather(Floats{1}, std::vector{1}).to_vector<float>(); }, Fails(ErrorKind::Data, "range"));
    EXPECT_THAT(program.kernel("lookup", options)(std::vector{259, 1}).to_vector<int>(), ElementsAre(777, 3));
    EXPECT_THAT(program.kernel("total", options)(Floats(1000, 0.5)).to_vector<float>(), ElementsAre(500));
  }
}

// Likewise.
TEST(Bundles, OfVersionTwoStillRun) {
  const Program program = load_bundle_file(LANECAST_SOURCE_DIR "/tests/driver/samples/version-2.lcb");
  for (const char* api : {"opencl", "vulkan"}) {
    EXPECT_THAT(program.kernel({}, {.device = Device(api)}).call({27})[0].to_vector<int>(), ElementsAre(111));
  }
}

TEST(Bundles, PickTheVariantThatTheDeviceAndTheArgumentsFit) {
  const Program source = parse("kernel k<T>(x: T[N]) -> (y: T[N]) { y[i] = x[i] + x[i] }");
  const Kernel floats = source.kernel({}, {.types = {{"T", ScalarType::F32}}});
  const Kernel two_integers = source.kernel({}, {.sizes = {{"N", 2}}, .types = {{"T", ScalarType::I32}}});
  const Program program = load_bytes(make_bundle({floats, two_integers}, {"h100", "portable"}));
  for (const char* api : {"opencl", "vulkan"}) {
    const Kernel kernel = program.kernel({}, {.device = Device(api)});
    EXPECT_THAT(kernel(Floats{1, 2, 3}).to_vector<float>(), ElementsAre(2, 4, 6));
    EXPECT_THAT(kernel(std::vector{1, 2}).to_vector<int>(), ElementsAre(2, 4));
    EXPECT_THAT([&] { kernel(std::vector{1}); }, Fails(ErrorKind::Data, "no variant of kernel 'k' for T=i32, N=1"));
  }
}

TEST(Bundles, NeedNotBeGivenTheirSizesAgainEvenWhereThereIsADefault) {
  const char* source = "kernel k(x: f32[N], step: size = 1) -> (y: f32[N // step]) { y[i] = x[i * step] }";
  const Kernel kernel = load_bytes(make_bundle({compile(source, {.sizes = {{"step", 2}}})})).kernel();
  EXPECT_THAT(kernel(Floats{1, 2, 3, 4}).to_vector<float>(), ElementsAre(1, 3));
  EXPECT_THAT([&] { kernel(Floats{1, 2}, 1); }, Fails(ErrorKind::Data, "no variant"));
}

TEST(Bundles, ChooseADeviceThatTheyHaveCodeFor) {
  for (const std::string api : {"opencl", "vulkan"}) {
    const Program program = load_bytes(make_bundle({compile(kAxpy)}, {"minimal-" + api}));
    EXPECT_EQ(program.kernel()(Floats{1}, Floats{1}).device().info().api, api);
    const Kernel elsewhere = program.kernel({}, {.device = Device(api == "opencl" ? "vulkan" : "opencl")});
    EXPECT_THAT([&] { elsewhere(Floats{1}, Floats{1}); }, Fails(ErrorKind::Device, "needs " + api));
  }
}

TEST(Bundles, ForAnyGpuAvoidTheFaultsOfNvidiasCompilers) {
  const char* text = "lcir 1 kernel k(x: i8[4]) -> (y: i8[4]) { y[0 +: 4] = x[0 +: 4] * x[0 +: 4] >> 1 }";
  const Kernel kernel = parse_ir(text).kernel();
  const auto is_as_emitted = [&](const std::string& target) {
    const auto bundled = runtime::read_bundle(make_bundle({kernel}, {target}), "");
    return bundled[0].variants[0].executable.kernels[0].code ==
           generate(kernel, Emit::OpenCl, {}, {target})[0].contents;
  };
  EXPECT_FALSE(is_as_emitted("portable-opencl"));
  EXPECT_TRUE(is_as_emitted("cpu-opencl"));
  for (const char* api : {"opencl", "vulkan"}) {
    const Kernel bundled = load_bytes(make_bundle({kernel}, {"portable"})).kernel({}, {.device = Device(api)});
    EXPECT_THAT(bundled(std::vector<std::int8_t>{3, -4, 12, 16}).to_vector<int>(), ElementsAre(4, 8, -56, 0));
  }
}

TEST(Bundles, AskForF64OnlyIfTheyUseIt) {
  Target device = named_target("portable-vulkan");
  device.float64 = false;
  const auto lacking = [&](ScalarType type) {
    const Kernel kernel = compile("kernel k<T>(x: T[N]) -> (y: T[N]) { y[i] = x[i] * 3 }", {.types = {{"T", type}}});
    return runtime::unmet_need(runtime::read_bundle(make_bundle({kernel}, {device.name}), "")[0].variants[0], device);
  };
  EXPECT_EQ(lacking(ScalarType::F32), std::nullopt);
  EXPECT_EQ(lacking(ScalarType::F64), "f64");
}

TEST(Bundles, ThatAreDamagedOrTooNewAreRefused) {
  const std::string whole = make_bundle({compile(kAxpy, {.sizes = {{"N", 4}}})}, {"minimal-opencl"});
  const auto changed = [&](std::size_t at, char byte) { return std::string(whole).replace(at, 1, 1, byte); };
  EXPECT_THAT([&] { load_bytes(kAxpy); }, Fails(ErrorKind::Data, "b.lcb is not a Lanecast bundle"));
  EXPECT_THAT([&] { load_bytes(changed(8, 3)); }, Fails(ErrorKind::Data, "version 3"));
  EXPECT_THAT([&] { load_bytes(whole + "x"); }, Fails(ErrorKind::Data, "checksum"));
  for (std::size_t at = 0; at < whole.size(); ++at) {
    const std::string flipped = changed(at, static_cast<char>(whole[at] ^ 0x41));
    ASSERT_THAT([&] { load_bytes(flipped); }, Fails(ErrorKind::Data, "b.lcb")) << at;
    ASSERT_THAT([&] { load_bytes(whole.substr(0, at)); }, Fails(ErrorKind::Data, "b.lcb")) << at;
  }
  const std::string contents = runtime::encode(runtime::read_bundle(whole, ""));
  for (std::size_t at = 0; at < contents.size(); at += 3) {
    const std::string cut = runtime::seal_bundle(contents.substr(0, at));
    ASSERT_THAT([&] { load_bytes(cut); }, Fails(ErrorKind::Data, "b.lcb is damaged")) << at;
  }
}

}  // namespace
}  // namespace lanecast
