// Checks kernels on a matrix of bytes of any size: `large_tensors SELECTOR ROWS COLUMNS [dynamic]`.
// With 65539 65543 it is past 2^32 elements and 4 GiB, and with 46349 46351 between 2^31 and 2^32.

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "lanecast/lanecast.h"

namespace lanecast {
namespace {

using Index = std::int64_t;
using Formula = std::function<Index(Index)>;

/// The matrix holds its flat index modulo this prime, so that an index that wraps reads another value.
constexpr Index kPeriod = 251;
constexpr Index kSampleLength = 16;

constexpr std::string_view kSource = R"(
kernel fill(M: size, N: size) -> (x: u8[M, N]) { x[i, j] = u8((i * N + j) % 251) }
kernel increment(x: u8[L]) -> (y: u8[L]) { y[k] = u8(x[k] + 1) }
kernel reverse(x: u8[L]) -> (y: u8[L]) { y[k] = x[L - 1 - k] }
kernel widen(x: u8[L]) -> (y: i32[L]) { y[k] = x[k] + (x[k + 1] ?? 0) }
kernel transpose(x: u8[M, N]) -> (y: u8[N, M]) { y[j, i] = x[i, j] }
kernel total(x: u8[L]) -> (y: i64) { y = sum[k](i64(x[k])) }
kernel row_sum(x: u8[M, N]) -> (y: i32[M]) { y[i] = sum[j](x[i, j]) }
kernel column_sum(x: u8[M, N]) -> (y: i32[N]) { y[j] = sum[i](x[i, j]) }
kernel matvec(x: u8[M, N], v: i32[N]) -> (y: i64[M]) { y[i] = sum[j](i64(x[i, j]) * v[j]) }
kernel peak(x: u8[L]) -> (y: i64) { y = argmax[k](x[k]) }
kernel gather(x: u8[L], at: i64[K]) -> (y: u8[K]) { y[k] = x[at[k]] }
kernel row_cumsum(x: u8[M, N]) -> (y: i32[M, N]) { y[i, j] = cumsum[j](x[i, j]) }
kernel histogram(x: u8[L]) -> (y: i32[256]) { y[x[k]] += 1 for k }
)";

/// The sum of the matrix's elements at `first`, `first + stride` and so on.
Index strided_sum(Index first, Index stride, Index count) {
  Index sum = 0;
  for (Index k = 0; k < kPeriod; ++k) sum += (first + k * stride) % kPeriod * (count / kPeriod + (k < count % kPeriod));
  return sum;
}

/// Both ends, around each power of two where an index or an offset could wrap, and evenly between.
std::vector<Index> sample_starts(Index elements) {
  std::vector<Index> starts = {elements};
  for (int bit = 29; bit <= 32; ++bit) starts.push_back((Index{1} << bit) - kSampleLength / 2);
  for (Index part = 0; part < 61; ++part) starts.push_back(elements / 61 * part);
  for (Index& start : starts) start = std::max<Index>(0, std::min(start, elements - kSampleLength));
  return starts;
}

bool matches(std::string_view name, const Tensor& result, const Formula& expected) {
  const auto width = static_cast<Index>(size_of(result.type()));
  for (const Index start : sample_starts(result.elements())) {
    const Index length = std::min(kSampleLength, result.elements());
    std::vector<std::byte> bytes(length * width);
    std::vector<Index> values(length);
    result.read(bytes, start * width);
    convert({result.type(), {length}, bytes.data()}, ScalarType::I64, values.data());
    for (Index k = start; k < start + length; ++k) {
      if (values[k - start] == expected(k)) continue;
      fmt::print("{}: element {} is {}, not {}\n", name, k, values[k - start], expected(k));
      return false;
    }
  }
  fmt::print("{}: right, {}\n", name, to_string(result.type(), result.shape()));
  return true;
}

bool all_right(const Device& device, Index m, Index n, bool dynamic) {
  const Program program = parse(kSource);
  const auto kernel = [&](std::string_view name) {
    Options options{.device = device};
    if (dynamic) options.dynamic = program.kernel(name).info().sizes;
    return program.kernel(name, options);
  };
  bool right = true;
  const auto check = [&](std::string_view name, Arguments inputs, const Formula& expected) {
    right &= matches(name, kernel(name).call(inputs)[0], expected);
  };

  const Index length = m * n;
  const Tensor x = kernel("fill")(m, n);
  const Tensor flat = x.reshape({length});
  right &= matches("fill", x, [](Index k) { return k % kPeriod; });
  check("increment", {flat}, [](Index k) { return k % kPeriod + 1; });
  check("reverse", {flat}, [&](Index k) { return (length - 1 - k) % kPeriod; });
  check("widen", {flat}, [&](Index k) { return strided_sum(k, 1, std::min<Index>(2, length - k)); });
  check("transpose", {x}, [&](Index k) { return (k % m * n + k / m) % kPeriod; });
  check("total", {flat}, [&](Index) { return strided_sum(0, 1, length); });
  check("row_sum", {x}, [&](Index i) { return strided_sum(i * n, 1, n); });
  check("column_sum", {x}, [&](Index j) { return strided_sum(j, n, m); });
  check("matvec", {x, std::vector<std::int32_t>(n, 3)}, [&](Index i) { return 3 * strided_sum(i * n, 1, n); });
  const std::vector<Index> places = sample_starts(length);
  check("gather", {flat, places}, [&](Index k) { return places[k] % kPeriod; });
  check("row_cumsum", {x}, [&](Index k) { return strided_sum(k - k % n, 1, k % n + 1); });
  check("histogram", {flat},
        [&](Index bin) { return bin < kPeriod ? length / kPeriod + (bin < length % kPeriod) : 0; });
  flat.write(std::array{std::byte{255}}, length - 3);
  check("peak", {flat}, [&](Index) { return length - 3; });
  return right;
}

}  // namespace
}  // namespace lanecast

int main(int count, char** words) try {
  if (count < 4) throw std::invalid_argument("expected SELECTOR ROWS COLUMNS [dynamic]");
  return lanecast::all_right(lanecast::Device(words[1]), std::stoll(words[2]), std::stoll(words[3]), count > 4) ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "large_tensors: {}\n", error.what());
  return 1;
}
