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

TEST_P(Elements, OfViewsAreNotCopied) {
  const char* source = R"(kernel k<T>(x: T[M, N, 2], w: T[N]) -> (y: T[M, N], total: T) {
    y[i, j] = T(x[i, j, 0] + x[i, j, 1] * w[j])
    total = T(sum[i, j](y[i, j]))
  })";
  for (const ScalarType type : {ScalarType::U8, ScalarType::F32}) {
    const Kernel mix = kernel(
        source, {.dynamic = type == ScalarType::U8 ? std::vector<std::string>{"N"} : std::vector<std::string>()});
    std::vector<int> numbers(9000);
    for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<int>(i % 3);
    std::vector<std::byte> bytes(numbers.size() * size_of(type));
    convert(view(numbers, {9000}), type, bytes.data());
    const Tensor all(device, {type, {9000}, bytes.data()});
    const Tensor x = all.slice(5001, 5043).reshape({3, 7, 2}).slice(1, 6, 1);
    const Tensor y = all.slice(5043, 5070).reshape({3, 9}).slice(2, 7, 1);
    const Tensor total = Tensor::empty(device, type, {3})[1];
    EXPECT_THAT(copies_in(mix.profile({x, all.slice(1, 6)}, {y, total})), ElementsAre());

    int sum = 0;
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j < 5; ++j) {
        const int at = 5003 + 14 * i + 2 * j;
        sum += numbers[5045 + 9 * i + j] = numbers[at] + numbers[at + 1] * numbers[1 + j];
      }
    }
    const std::vector<double> got = all.to_vector<double>();
    EXPECT_EQ(std::vector<int>(got.begin(), got.end()), numbers);
    EXPECT_THAT(total.to_vector<double>(), ElementsAre(sum));
  }
}

TEST_P(Elements, AreUpdatedWithNoCopyWhereThatIsSafe) {
  const Kernel step =
      kernel(R"(kernel step(w: f32[M, N], m: f32[M, N], g: f32[M, N]) -> (w2: f32[M, N], m2: f32[M, N]) {
    m2[i, j] = 2 * m[i, j] + g[i, j]
    w2[i, j] = w[i, j] - m2[i, j]
  })");
  const Tensor grid = counting({3, 5});
  for (const Tensor& w : {counting({2, 2}), grid.slice(1, 3).slice(1, 3, 1)}) {
    const Tensor m = counting({2, 2});
    const Floats before = w.to_vector<float>();
    EXPECT_THAT(copies_in(step.profile({w, m, counting({2, 2})}, {w, m})), ElementsAre());
    EXPECT_THAT(w.to_vector<float>(), ElementsAre(before[0], before[1] - 3, before[2] - 6, before[3] - 9));
    EXPECT_THAT(m.to_vector<float>(), ElementsAre(0, 3, 6, 9));
  }

  const Kernel transpose = kernel("kernel k(x: f32[N, N]) -> (y: f32[N, N]) { y[i, j] = x[j, i] }");
  const Tensor corner = grid.slice(0, 2).slice(3, 5, 1);
  transpose.run({corner}, {corner});
  EXPECT_THAT(grid.to_vector<float>(), ElementsAre(0, 1, 2, 3, 8, 5, 6, 4, 4, 9, 10, 5, 3, 13, 14));

  const Kernel turn =
      kernel("kernel k(x: f32[N]) -> (y: f32[N], s: f32) { y[i] = x[N - 1 - i]; s = sum[i](x[i] * y[i]) }");
  const Tensor line = counting({20'001}).slice(1, 20'001);
  Floats expected = line.to_vector<float>();
  std::reverse(expected.begin(), expected.end());
  EXPECT_NEAR(turn.call({line}, {line, std::nullopt})[1].to_vector<double>()[0], 20'000.0 * 20'001 * 20'002 / 6, 1e8);
  EXPECT_EQ(line.to_vector<float>(), expected);
}

TEST_P(Elements, ServeAsScalars) {
  const Kernel head = kernel("kernel k(x: f32[N], count: i32, by: f32) -> (y: f32) { y = by * sum[i < count](x[i]) }");
  const Tensor counts(device, view(std::vector<std::int64_t>{0, 3, std::int64_t{1} << 32}, {3}));
  const Tensor x = counting({5});
  EXPECT_THAT(head(x, counts[1], x[2]).to_vector<float>(), ElementsAre(6));
  EXPECT_THAT([&] { head(x, counts[2], x[2]).to_vector<float>(); }, Fails(ErrorKind::Data, "count"));
  head.run({x, counts[1], x[4]}, {x[4]});
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(0, 1, 2, 3, 12));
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

TEST(Reading, DoesNotWaitForLaterWorkNorDoesAScalarOnTheDevice) {
  for (const char* api : {"opencl", "vulkan"}) {
    const Device device(api);
    const Kernel axpy = compile(kAxpy);
    const Kernel slow = compile("kernel k(x: f32[N]) -> (y: f32[N]) { y[i] = sum[j < 3000](sin(x[i] + f32(j))) }");
    const Tensor x = upload(device, {1, 2});
    const Tensor many = Tensor::zeros(device, ScalarType::F32, {device.info().type == "cpu" ? 1 << 15 : 1 << 25});
    axpy(x, x).to_vector<float>();
    axpy(x, x, many[1]).to_vector<float>();
    slow(many).device().wait();

    const Tensor early = axpy(x, x);
    const Tensor late = slow(many);
    const Event end = device.record();
    EXPECT_THAT(early.to_vector<float>(), ElementsAre(3, 6));
    const Tensor next = axpy(x, x, late[1]);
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
