// Views, borrowed memory, updates in place and events.

#include <algorithm>
#include <array>
#include <numeric>

#include "driver/helpers.h"
#include "runtime/store/bundle.h"

namespace lanecast {
namespace {

class Elements : public testing::TestWithParam<const char*> {
 protected:
  const Device device{GetParam()};
  Kernel kernel(std::string_view source, Options options = {}) const {
    options.device = device;
    return compile(source, options);
  }
  Tensor counting(const Shape& shape) const {
    Floats values(HostArray{ScalarType::F32, shape}.elements());
    std::iota(values.begin(), values.end(), 0.0F);
    return {device, view(values, shape)};
  }
  bool on_host() const { return device.info().api == "host"; }
};

INSTANTIATE_TEST_SUITE_P(On, Elements, testing::Values("host", "opencl", "vulkan"));

constexpr const char* kNegate = "kernel k(x: f32[M, N]) -> (y: f32[M, N]) { y[i, j] = -x[i, j] }";

std::vector<std::string> copies_in(const std::vector<LaunchTime>& profile) {
  std::vector<std::string> names;
  for (const LaunchTime& time : profile) {
    if (time.name.starts_with("copy ")) names.push_back(time.name);
  }
  return names;
}

TEST_P(Elements, GiveABadSubscriptOfAnUpdateOnceAndKeepTheirElements) {
  // The second must read the elements that it replaces.
  for (const std::string value : {"9", "9 + 0 * c[0]"}) {
    const Kernel put =
        kernel("kernel k(c: f32[N], at: i32) -> (y: f32[N] = c) { y[at + i] = " + value + " for i < 1 }");
    const Tensor cache = counting({4});
    const auto bad_update = [&](int at) {
      put.run({cache, at}, {cache});
      cache.to_vector<float>();
    };
    EXPECT_THAT([&] { bad_update(4); }, Fails(ErrorKind::Data, "range"));
    EXPECT_THAT(cache.to_vector<float>(), ElementsAre(0, 1, 2, 3));
    put.run({cache, 1}, {cache});
    device.wait();
    EXPECT_THAT([&] { bad_update(-1); }, Fails(ErrorKind::Data, "range"));
    EXPECT_THAT(put(cache, 3).to_vector<float>(), ElementsAre(0, 9, 2, 9));
  }
}

TEST_P(Elements, KeepTheRowsThatAFailedCallDidNotWrite) {
  const Kernel gather = kernel("kernel k(x: f32[N], at: i32) -> (y: f32[N]) { y[i] = x[at] }");
  const Tensor rows = counting({2, 4});
  const auto bad_row = [&] {
    gather.run({Floats(4), 4}, {rows[1]});
    device.wait();
  };
  EXPECT_THAT(bad_row, Fails(ErrorKind::Data, "range"));
  EXPECT_THAT(rows[0].to_vector<float>(), ElementsAre(0, 1, 2, 3));
}

TEST_P(Elements, ThatAreBorrowedAreWrittenAtAnySizeAndAddress) {
  const Kernel twice = kernel("kernel k(x: f32[N]) -> (y: f32[N]) { y[i] = 2 * x[i] }", {.dynamic = {"N"}});
  for (const auto& [first, count] : {std::pair(0, 4), {0, 3}, {1, 4}}) {
    alignas(256) std::array<float, 8> memory = {1, 1, 1, 1, 1, 1, 1, 1};
    Floats expected(8, 1);
    {
      const Tensor borrowed = Tensor::borrow(device, view(std::span(memory).subspan(first, count), {count}));
      twice.run({borrowed}, {borrowed});
      device.wait();
      std::fill_n(expected.begin() + first, count, 2);
      EXPECT_THAT(memory, testing::ElementsAreArray(expected));
      if (on_host() || device.info().type == "cpu") memory[1] = expected[1] = 5;
      if (on_host() || (device.info().type == "cpu" && first == 0 && count == 4)) {
        EXPECT_EQ(borrowed.host_data(), &memory[first]);
      }
      twice.run({borrowed}, {borrowed});
    }
    for (int i = first; i < first + count; ++i) expected[i] *= 2;
    EXPECT_THAT(memory, testing::ElementsAreArray(expected));
  }
}

TEST_P(Elements, HaveViewsThatShareTheirElements) {
  const Tensor grid = counting({4, 5});
  const Tensor region = grid.slice(1, 4).slice(1, 3, 1);
  EXPECT_THAT(grid[2].to_vector<float>(), ElementsAre(10, 11, 12, 13, 14));
  EXPECT_THAT(region.to_vector<float>(), ElementsAre(6, 7, 11, 12, 16, 17));
  EXPECT_THAT(region[1][1].to_vector<double>(), ElementsAre(12));
  EXPECT_EQ(to_string(region.slice(1, 3)), "[[11, 12],\n [16, 17]]");
  EXPECT_EQ(region.row_pitch(), 20);
  EXPECT_EQ(grid.reshape({-1, 2}).shape(), (Shape{10, 2}));
  EXPECT_EQ(region.slice(3, 3).to_vector<float>(), Floats());

  const Floats values = {-1, -2};
  region.write(std::as_bytes(std::span(values)), 4);
  grid.slice(0, 4, 1).slice(0, 2).copy_from(grid.slice(1, 5, 1).slice(1, 3));
  EXPECT_THAT(grid.slice(0, 2).to(Device("host")).to_vector<float>(), ElementsAre(6, -1, 8, 9, 4, -2, 12, 13, 14, 9));

  EXPECT_THAT([&] { grid.slice(2, 5); }, Fails(ErrorKind::Data, "not within axis 0"));
  EXPECT_THAT([&] { grid[4]; }, Fails(ErrorKind::Data, "out of range"));
  EXPECT_THAT([&] { grid.slice(0, 1, 2); }, Fails(ErrorKind::Usage, "axis 2"));
  EXPECT_THAT([&] { region.reshape({6}); }, Fails(ErrorKind::Usage, "gaps"));
  EXPECT_THAT([&] { grid.reshape({-1, 3}); }, Fails(ErrorKind::Data, "in place of -1"));
}

TEST_P(Elements, ThatAreViewsAreArgumentsAtAnyPlace) {
  const Kernel negate = kernel(kNegate, {.dynamic = {"M", "N"}});
  struct Place {
    int row, rows, column, columns;
  };
  for (const int width : {7, 256}) {
    for (const auto& [from, to] : std::vector<std::pair<Place, Place>>{{{1, 2, 0, width}, {3, 2, 0, width}},
                                                                       {{1, 3, 0, width}, {2, 3, 0, width}},
                                                                       {{1, 1, 0, width}, {1, 1, 0, width}},
                                                                       {{0, 6, 0, 3}, {0, 6, 3, 3}},
                                                                       {{1, 4, 1, 5}, {2, 4, 2, 5}},
                                                                       {{1, 4, 1, 5}, {1, 4, 1, 5}}}) {
      const Tensor grid = counting({6, width});
      Floats expected = grid.to_vector<float>();
      for (int i = 0; i < to.rows * to.columns; ++i) {
        const auto at = [&](const Place& p) { return (p.row + i / p.columns) * width + p.column + i % p.columns; };
        expected[at(to)] = -static_cast<float>(at(from));
      }
      const auto region = [&](const Place& p) {
        return grid.slice(p.row, p.row + p.rows).slice(p.column, p.column + p.columns, 1);
      };
      negate.run({region(from)}, {region(to)});
      EXPECT_EQ(grid.to_vector<float>(), expected) << width << " " << from.rows << " " << to.column;
    }
  }
}

TEST_P(Elements, StartAsZerosOnRequest) {
  counting({700'001});
  EXPECT_EQ(Tensor::zeros(device, ScalarType::F32, {700'001}).to_vector<float>(), Floats(700'001));
}

TEST_P(Elements, TransferWithEvents) {
  const Kernel negate = kernel(kNegate);
  const Tensor frame = counting({3, 4});
  const Tensor region = frame.slice(1, 3, 1);
  std::array<Floats, 3> results;
  std::vector<Event> events;
  for (int i = 0; i < 3; ++i) {
    const Floats values(6, static_cast<float>(i));
    results[i].resize(6);
    region.write_async(std::as_bytes(std::span(values)));
    events.push_back(negate(region).read_async(std::as_writable_bytes(std::span(results[i]))));
  }
  const Event end = device.record();
  end.wait();
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(events[i].ready());
    events[i].wait();
    EXPECT_EQ(results[i], Floats(6, static_cast<float>(-i)));
  }
}

TEST(Reading, DoesNotWaitForLaterWork) {
  for (const char* api : {"opencl", "vulkan"}) {
    const Device device(api);
    const Kernel axpy = compile(kAxpy);
    const Kernel slow = compile("kernel k(x: f32[N]) -> (y: f32[N]) { y[i] = sum[j < 3000](sin(x[i] + f32(j))) }");
    const Tensor x = upload(device, {1, 2});
    const Tensor many = Tensor::zeros(device, ScalarType::F32, {device.info().type == "cpu" ? 1 << 15 : 1 << 25});
    axpy(x, x).to_vector<float>();
    slow(many).device().wait();

    const Tensor early = axpy(x, x);
    const Tensor late = slow(many);
    const Event end = device.record();
    EXPECT_THAT(early.to_vector<float>(), ElementsAre(3, 6));
    EXPECT_FALSE(end.ready()) << api;
    end.wait();
  }
}

TEST(Aliases, SpareTheCopyThatProfileWouldShow) {
  const char* text = R"(lcir 1
    kernel twice(x: f32[4], z: f32[4]) -> (y: f32[4]) workgroup(4) { y[local_id.x] = x[local_id.x] + z[local_id.x] })";
  std::vector<runtime::BundledKernel> bundle = runtime::read_bundle(make_bundle({parse_ir(text).kernel()}), "");
  for (runtime::BundledVariant& variant : bundle[0].variants) variant.executable.plan.variants[0].aliases = {{0, 1}};
  const std::string bytes = runtime::write_bundle(bundle);
  for (const char* api : {"opencl", "vulkan"}) {
    const Kernel add = load_bundle(std::as_bytes(std::span(bytes))).kernel();
    const Tensor a = upload(Device(api), {1, 2, 3, 4});
    const Tensor b = upload(a.device(), {1, 1, 1, 1});
    EXPECT_THAT(copies_in(add.profile({a, b}, {b})), ElementsAre());
    EXPECT_THAT(copies_in(add.profile({a, b}, {a})), ElementsAre("copy of x"));
    EXPECT_THAT(a.to_vector<float>(), ElementsAre(3, 5, 7, 9));
  }
}

}  // namespace
}  // namespace lanecast
