#include <lanecast/lanecast.h>

#include <cstdio>
#include <vector>

int main() try {
  const auto square = lanecast::compile("kernel square(x: f32[N]) -> (y: f32[N]) { y[i] = x[i] * x[i] }");
  const std::vector<float> x = {1, 2, 3, 4};
  const lanecast::Tensor y = square(std::span(x));
  for (const float value : y.to_vector<float>()) std::printf("%g ", value);
  std::printf("on %s\n", y.device().info().name.c_str());
} catch (const lanecast::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
