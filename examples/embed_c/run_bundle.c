#include <lanecast/c.h>
#include <stdio.h>
#include <stdlib.h>

static void check(lanecast_status status) {
  if (status == LANECAST_OK) return;
  fprintf(stderr, "%s\n", lanecast_last_error());
  exit(EXIT_FAILURE);
}

int main(void) {
  lanecast_device* device = NULL;
  lanecast_program* program = NULL;
  lanecast_kernel* scale = NULL;
  check(lanecast_device_open(NULL, &device));
  check(lanecast_bundle_load_file("scale.lcb", &program));
  check(lanecast_program_kernel(program, "scale", NULL, &scale));

  float values[] = {1, 2, 3};
  const int64_t shape[] = {3};
  lanecast_tensor* x = NULL;
  check(lanecast_tensor_create(device, &(lanecast_array){LANECAST_F32, 1, shape, values}, &x));
  const lanecast_argument inputs[] = {{LANECAST_ARGUMENT_TENSOR, {.tensor = x}},
                                      {LANECAST_ARGUMENT_FLOAT, {.f64 = 10}}};
  check(lanecast_kernel_call(scale, 2, inputs, 1, &x));
  check(lanecast_tensor_read(x, 0, values, sizeof values));
  printf("%g %g %g on %s\n", values[0], values[1], values[2], lanecast_device_describe(device)->name);

  lanecast_tensor_release(x);
  lanecast_kernel_release(scale);
  lanecast_program_release(program);
  lanecast_device_release(device);
  return EXIT_SUCCESS;
}
