#include <lanecast/c.h>
#include <stdio.h>
#include <stdlib.h>

static void check(lanecast_status status) {
  if (status == LANECAST_OK) return;
  fprintf(stderr, "%s\n", lanecast_last_error());
  exit(EXIT_FAILURE);
}

int main(void) {
  lanecast_kernel* scale = NULL;
  check(lanecast_compile("kernel scale(x: f32[N], by: f32 = 2) -> (y: f32[N]) { y[i] = by * x[i] }", NULL, &scale));

  float values[] = {1, 2, 3, 4};
  const int64_t shape[] = {4};
  const lanecast_array x = {LANECAST_F32, 1, shape, values};
  const lanecast_argument input = {LANECAST_ARGUMENT_ARRAY, {.array = &x}};
  lanecast_tensor* y = NULL;
  check(lanecast_kernel_call(scale, 1, &input, 1, &y));
  check(lanecast_tensor_read(y, 0, values, sizeof values));
  printf("%g %g %g %g\n", values[0], values[1], values[2], values[3]);

  lanecast_bundle* bundle = NULL;
  check(lanecast_bundle_create(1, &scale, 0, NULL, &bundle));
  FILE* file = fopen("scale.lcb", "wb");
  if (!file || fwrite(lanecast_bundle_bytes(bundle), lanecast_bundle_size(bundle), 1, file) != 1 || fclose(file) != 0) {
    perror("scale.lcb");
    return EXIT_FAILURE;
  }

  lanecast_bundle_release(bundle);
  lanecast_tensor_release(y);
  lanecast_kernel_release(scale);
  return EXIT_SUCCESS;
}
