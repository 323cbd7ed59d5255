#include <cstdio>
#include <vector>

#include "axpy_bundle.h"

int main() try {
  const lanecast::Kernel axpy = axpy_bundle().kernel("axpy");
  const std::vector<float> x = {1, 2, 3, 4};
  const lanecast::Tensor z = axpy(x, x, 10);
  for (const float value : z.to_vector<float>()) std::printf("%g ", value);
  std::printf("on %s\n", z.device().info().name.c_str());
} catch (const lanecast::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
