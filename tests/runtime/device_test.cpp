// The runtime on every real device of the machine.

#include <algorithm>
#include <chrono>
#include <latch>
#include <thread>

#include "common/environment.h"
#include "common/errors.h"
#include "runtime/kernels/affine.h"
#include "runtime/select/discovery.h"

namespace lanecast::runtime {
namespace {

using testing::HasSubstr;

/// A CPU device can also be opened as a GPU would be, which sends its transfers through staging.
struct Setting {
  const char* api;
  bool staged;
};

DeviceRecord record_of(const Setting& setting) {
  DeviceRecord record = choose_device(setting.api).device;
  if (setting.staged) record.type = DeviceType::Discrete;
  return record;
}

class OnDevice : public testing::TestWithParam<Setting> {
 protected:
  LoadedExecutable load(const AffineOptions& options = {}) const {
    return {device_, affine_executable(device_->target(), options)};
  }
  std::shared_ptr<Buffer> words(std::int64_t count) const { return device_->allocate(count * 4); }

  ScratchFolder cache_;
  std::shared_ptr<Device> device_ = std::make_shared<Device>(record_of(GetParam()));
};

INSTANTIATE_TEST_SUITE_P(Runtime, OnDevice,
                         testing::Values(Setting{"opencl", false}, Setting{"opencl", true}, Setting{"vulkan", false},
                                         Setting{"vulkan", true}),
                         [](const auto& each) {
                           return std::string(each.param.api) + (each.param.staged ? "_staged" : "");
                         });

TEST_P(OnDevice, PassesArgumentsInEveryWay) {
  for (const bool addresses : {false, true}) {
    for (const bool spilled : {false, true}) {
      Target target = device_->target();
      target.buffer_addresses &= addresses;
      LoadedExecutable kernel(device_, affine_executable(target, {.launches = 2, .spilled = spilled}));
      for (const int n : {0, 1, 1001}) {
        const auto y = words(n);
        kernel.run(AffineCall(*uploaded(*device_, counting(n)), n + 3, *y));
        EXPECT_EQ(downloaded(*y), affine(counting(n), n + 3, 2)) << addresses << spilled;
      }
    }
  }
}

TEST_P(OnDevice, TransfersAnySizeAtAnyOffset) {
  const Words data = counting(5'500'001);
  const auto buffer = uploaded(*device_, data);
  const auto copy = words(std::ssize(data));
  copy->copy_from(*buffer);
  std::array<std::byte, 3> bytes = {std::byte{1}, std::byte{2}, std::byte{3}};
  buffer->upload(bytes, 5);
  EXPECT_TRUE(downloaded(*copy) == data);
  buffer->download(bytes, 4);
  EXPECT_THAT(bytes, testing::ElementsAre(std::byte{1}, std::byte{1}, std::byte{2}));
  EXPECT_THAT(error_of(ErrorKind::Usage, [&] { buffer->download(bytes, buffer->bytes() - 2); }), HasSubstr("offset"));
}

TEST_P(OnDevice, CallsRunInOrderWhileTheirBuffersAreDropped) {
  Target by_descriptor = device_->target();
  by_descriptor.buffer_addresses = false;
  LoadedExecutable first = load();
  LoadedExecutable second(device_, affine_executable(by_descriptor));
  auto x = uploaded(*device_, counting(700));
  for (int i = 0; i < 600; ++i) {
    auto y = words(700);
    (i % 2 == 0 ? first : second).run(AffineCall(*x, 3, *y));
    x = y;
  }
  EXPECT_EQ(downloaded(*x), affine(counting(700), 3, 600));
  EXPECT_EQ(device_->counters().allocations, 2);
}

TEST_P(OnDevice, RepeatedCallsSeeWhateverChanges) {
  LoadedExecutable chain = load({.launches = 150});
  const auto x = uploaded(*device_, counting(100));
  const auto shorter = uploaded(*device_, counting(99));
  const std::array outputs = {words(100), words(100)};
  // Twice the same records a call. Then the output changes, the contents, the scalar, and the size.
  for (int call = 0; call < 14; ++call) {
    const std::uint32_t a = call < 9 ? 3 : 5;
    const Words input = call < 6 ? counting(100) : Words(100, call);
    Buffer& y = *outputs[call < 3 ? 0 : call % 2];
    x->upload(std::as_bytes(std::span(input)));
    if (call == 12) chain.run(AffineCall(*shorter, a, y));
    chain.run(AffineCall(*x, a, y));
    chain.run(AffineCall(*x, a, y));
    EXPECT_EQ(downloaded(y), affine(input, a, 150)) << call;
  }
}

TEST_P(OnDevice, TemporariesShareMemoryAndIdenticalCodeIsBuiltOnce) {
  LoadedExecutable chain = load({.launches = 9});
  LoadedExecutable single = load();
  const auto x = uploaded(*device_, counting(1024));
  EXPECT_EQ(device_->counters().kernels_compiled, 0);
  chain.run(AffineCall(*x, 5, *x));
  single.run(AffineCall(*x, 5, *x));
  EXPECT_EQ(downloaded(*x), affine(counting(1024), 5, 10));
  EXPECT_EQ(device_->counters().held_bytes, 3 * 4096);
  EXPECT_EQ(device_->counters().kernels_compiled, 1);
  EXPECT_GT(chain.driver_seconds(), 0);
}

TEST_P(OnDevice, AFaultSpoilsJustWhatDependsOnIt) {
  LoadedExecutable checked = load({.can_fault = true});
  LoadedExecutable plain = load();
  const auto good = uploaded(*device_, counting(8));
  const auto bad = uploaded(*device_, Words(8, kPoison));
  const auto direct = words(8), indirect = words(8), clean = words(8);
  checked.run(AffineCall(*bad, 1, *direct));
  checked.run(AffineCall(*good, 2, *clean));
  plain.run(AffineCall(*direct, 1, *indirect));

  EXPECT_EQ(downloaded(*clean), affine(counting(8), 2));
  EXPECT_EQ(error_of(ErrorKind::Data, [&] { device_->wait(); }), "x is poisoned");
  device_->wait();
  EXPECT_EQ(error_of(ErrorKind::Data, [&] { downloaded(*direct); }), "x is poisoned");
  EXPECT_EQ(error_of(ErrorKind::Data, [&] { downloaded(*indirect); }), "x is poisoned");

  // More calls than there are fault words, with the one fault early among them.
  for (int i = 0; i < 300; ++i) checked.run(AffineCall(i == 7 ? *bad : *good, 2, *direct));
  EXPECT_EQ(downloaded(*direct), affine(counting(8), 2));
  EXPECT_EQ(error_of(ErrorKind::Data, [&] { device_->wait(); }), "x is poisoned");
}

TEST_P(OnDevice, AnUpdateInPlaceGivesItsFaultOnce) {
  LoadedExecutable checked = load({.can_fault = true});
  Words values = counting(8);
  values[4] = kPoison;
  const auto x = uploaded(*device_, values);
  const auto after = words(8);
  checked.run(AffineCall(*x, 2, *x));
  checked.run(AffineCall(*x, 1, *after));
  EXPECT_EQ(error_of(ErrorKind::Data, [&] { downloaded(*x); }), "x is poisoned");
  EXPECT_EQ(downloaded(*x)[3], 7U);
  device_->wait();
  EXPECT_EQ(error_of(ErrorKind::Data, [&] { downloaded(*after); }), "x is poisoned");
  checked.run(AffineCall(*x, 1, *after));
  EXPECT_EQ(downloaded(*after)[3], 8U);
}

TEST_P(OnDevice, ChangesToAMirrorGoBackToTheHost) {
  Words memory = counting(7);
  auto mirror = device_->mirror(std::as_writable_bytes(std::span(memory)));
  LoadedExecutable kernel = load();
  kernel.run(AffineCall(*mirror, 2, *mirror));
  device_->wait();
  EXPECT_EQ(memory, affine(counting(7), 2));
  kernel.run(AffineCall(*mirror, 2, *mirror));
  mirror.reset();
  EXPECT_EQ(memory, affine(counting(7), 2, 2));
}

TEST_P(OnDevice, TransfersNeedNoWaitAndKeepTheirOrder) {
  LoadedExecutable checked = load({.can_fault = true});
  const auto x = words(1000), y = words(1000);
  std::array<Words, 4> results;
  std::vector<std::shared_ptr<Event>> events;
  for (std::uint32_t frame = 0; frame < results.size(); ++frame) {
    const Words input(1000, frame == 1 ? kPoison : frame);
    results[frame].resize(1000);
    x->start_upload(std::as_bytes(std::span(input)), 0);
    checked.run(AffineCall(*x, 2, *y));
    events.push_back(y->start_download(std::as_writable_bytes(std::span(results[frame])), 0));
  }
  for (const std::uint32_t frame : {0, 3, 2}) {
    events[frame]->wait();
    EXPECT_TRUE(events[frame]->is_ready());
    EXPECT_EQ(results[frame], Words(1000, 2 * frame + 1));
  }
  EXPECT_EQ(error_of(ErrorKind::Data, [&] { events[1]->wait(); }), "x is poisoned");
  device_->wait();
}

TEST_P(OnDevice, ReadsWhatLaterWorkDoesNotWrite) {
  LoadedExecutable quick = load({.can_fault = true});
  LoadedExecutable slow = load({.launches = 3, .operations_per_element = 100'000'000});
  const auto x = uploaded(*device_, counting(1000));
  const auto first = words(1000), second = words(1000);
  for (const std::uint32_t a : {2, 3}) {
    quick.run(AffineCall(*x, a, *first));
    slow.run(AffineCall(*first, a, *second));
    EXPECT_EQ(downloaded(*first), affine(counting(1000), a));
    EXPECT_EQ(downloaded(*second), affine(counting(1000), a, 4));
  }
}

TEST(Extents, OverlapOnlyWhereTheyShareAByte) {
  std::vector<std::pair<Extent, std::uint64_t>> all;
  for (int code = 0; code < 6 * 4 * 4 * 4; ++code) {
    const int offset = code % 6, row_bytes = code / 6 % 4, rows = code / 24 % 4, pitch = row_bytes + code / 96;
    std::uint64_t bytes = 0;
    for (int row = 0; row < rows; ++row) bytes |= ((1ULL << row_bytes) - 1) << (offset + row * pitch);
    all.emplace_back(Extent::of_rows(offset, row_bytes, rows, pitch), bytes);
  }
  for (const auto& [a, a_bytes] : all) {
    for (const auto& [b, b_bytes] : all)
      ASSERT_EQ(a.overlaps(b), (a_bytes & b_bytes) != 0) << a_bytes << " " << b_bytes;
  }
}

TEST_P(OnDevice, LongWorkIsCutIntoSubmissions) {
  const int n = device_->target().compute_units * 50 * 512 + 77;
  for (const std::int64_t width : {3, 32768}) {
    LoadedExecutable kernel = load({.width = width, .operations_per_element = 100'000'000});
    const auto x = uploaded(*device_, counting(n));
    const std::int64_t before = device_->counters().submissions;
    kernel.run(AffineCall(*x, 3, *x));
    EXPECT_TRUE(downloaded(*x) == affine(counting(n), 3));
    EXPECT_GE(device_->counters().submissions - before, 10);
  }
}

TEST_P(OnDevice, TimesEachLaunch) {
  LoadedExecutable kernel = load({.launches = 2});
  const auto x = uploaded(*device_, counting(1 << 18));
  const auto start = std::chrono::steady_clock::now();
  const std::vector<LaunchTime> times = kernel.profile(AffineCall(*x, 3, *x));
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
  ASSERT_EQ(times.size(), 2U);
  EXPECT_EQ(times[1].name, "affine");
  EXPECT_EQ(times[1].bytes, 8 << 18);
  EXPECT_GT(times[1].seconds, 1e-7);
  EXPECT_LT(times[0].seconds + times[1].seconds, wall.count());
  EXPECT_TRUE(downloaded(*x) == affine(counting(1 << 18), 3, 2));
}

TEST_P(OnDevice, OnlyACpuUsesHostMemoryInPlace) {
  Words memory = counting(3000);
  const std::span part = std::span(memory).subspan(4, 2000);
  auto borrowed = device_->borrow(std::as_writable_bytes(part));
  ASSERT_EQ(borrowed != nullptr, device_->record().type == DeviceType::Cpu);
  EXPECT_EQ(words(1)->host_view() != nullptr, borrowed != nullptr);
  EXPECT_EQ(device_->borrow(std::as_writable_bytes(part.subspan(1, 4))), nullptr);
  if (!borrowed) return;

  LoadedExecutable kernel = load();
  const auto overlapping = device_->borrow(std::as_writable_bytes(std::span(memory).subspan(8, 2000)));
  EXPECT_THAT(error_of(ErrorKind::Usage, [&] { kernel.run(AffineCall(*borrowed, 0, *overlapping)); }),
              HasSubstr("shares its memory with 'x'"));
  kernel.run(AffineCall(*borrowed, 0, *borrowed));
  borrowed.reset();
  Words expected = counting(3000);
  std::fill_n(expected.begin() + 4, 2000, 1);
  EXPECT_EQ(memory, expected);
}

TEST_P(OnDevice, RefusesWhatItCannotRun) {
  const std::int64_t limit = device_->target().max_buffer_bytes;
  EXPECT_THAT(error_of(ErrorKind::Data, [&] { device_->allocate(limit + 1); }),
              has_all(std::to_string(limit + 1), std::to_string(limit), device_->record().name));
  LoadedExecutable kernel = load();
  EXPECT_THAT(error_of(ErrorKind::Data, [&] { kernel.prepare(std::array{limit}); }),
              has_all("'x' of 'affine'", std::to_string(limit * 4), std::to_string(limit)));
  EXPECT_THAT(error_of(ErrorKind::Data, [&] { kernel.run(AffineCall(*words(8), 1, *words(7))); }),
              has_all("'y'", "32 bytes", "28"));
  const auto other = std::make_shared<Device>(device_->record());
  EXPECT_THAT(error_of(ErrorKind::Usage, [&] { kernel.run(AffineCall(*other->allocate(32), 1, *words(8))); }),
              HasSubstr("'x' is on"));

  const auto broken = affine_executable(device_->target());
  broken->kernels[0].code = "#error not a kernel\n";
  EXPECT_THAT(error_of(ErrorKind::Device, [&] { LoadedExecutable(device_, broken).prepare(std::array{8L}); }),
              has_all("cannot build 'affine'", device_->record().name));
}

TEST(Threads, EightShareEachDeviceAndKernelFromAColdStart) {
  constexpr int kThreads = 16;
  const ScratchFolder cache;
  std::array<std::once_flag, 2> loaded;
  std::array<std::unique_ptr<LoadedExecutable>, 2> kernels;
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      const int api = thread % 2;
      const auto device = Device::open(choose_device(api == 0 ? "opencl" : "vulkan").device);
      const auto executable = affine_executable(device->target(), {.launches = 2, .can_fault = true});
      std::call_once(loaded[api], [&] { kernels[api] = std::make_unique<LoadedExecutable>(device, executable); });
      for (int round = 0; round < 12; ++round) {
        const bool poisoned = (round + thread) % 5 == 0;
        const Words input = poisoned ? Words(8, kPoison) : counting(100 * thread + round);
        const auto y = device->allocate(std::ssize(input) * 4);
        kernels[api]->run(AffineCall(*uploaded(*device, input), thread, *y));
        LoadedExecutable(device, executable).run(AffineCall(*y, thread, *y));
        if (poisoned) {
          EXPECT_EQ(error_of(ErrorKind::Data, [&] { downloaded(*y); }), "x is poisoned");
        } else {
          EXPECT_EQ(downloaded(*y), affine(input, thread, 4));
        }
      }
    });
  }
  threads.clear();
  for (const auto& kernel : kernels) EXPECT_EQ(kernel->device()->counters().kernels_compiled, 1);
}

}  // namespace
}  // namespace lanecast::runtime
