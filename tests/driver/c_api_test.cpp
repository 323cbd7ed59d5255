#include <array>

#include "driver/helpers.h"
#include "lanecast/c.h"

namespace lanecast {
namespace {

void expect_failure(lanecast_status got, lanecast_status wanted, const std::string& words) {
  EXPECT_EQ(got, wanted) << words;
  EXPECT_THAT(lanecast_last_error(), HasSubstr(words));
}

TEST(CApi, HasTheLibrarysVersion) {
  EXPECT_EQ(lanecast_version(), testing::PrintToString(LANECAST_VERSION_MAJOR) + "." +
                                    testing::PrintToString(LANECAST_VERSION_MINOR) + "." +
                                    testing::PrintToString(LANECAST_VERSION_PATCH));
}

TEST(CApi, ListsTheDevices) {
  lanecast_device_list* list = nullptr;
  ASSERT_EQ(lanecast_device_list_create(&list), LANECAST_OK);
  std::vector<std::string> ids;
  while (const lanecast_device_info* info = lanecast_device_list_at(list, ids.size())) ids.emplace_back(info->id);
  EXPECT_THAT(ids, testing::IsSupersetOf({"opencl:0", "vulkan:0", "host"}));
  lanecast_device_list_release(list);
}

TEST(CApi, CallsOnViewsAndTurnsEveryErrorIntoAStatus) {
  lanecast_device* device = nullptr;
  lanecast_program* program = nullptr;
  lanecast_kernel* kernel = nullptr;
  expect_failure(lanecast_device_open("name=nothing", &device), LANECAST_DEVICE_ERROR, "matches no device");
  expect_failure(lanecast_device_open("host", nullptr), LANECAST_USAGE_ERROR, "is NULL");
  expect_failure(lanecast_program_parse("kernel k() -> (y: f32) { y = w }", "k.lc", &program), LANECAST_PROGRAM_ERROR,
                 "k.lc:1:");
  expect_failure(lanecast_bundle_load("text", 4, &program), LANECAST_DATA_ERROR, "not a Lanecast bundle");
  EXPECT_EQ(program, nullptr);

  ASSERT_EQ(lanecast_device_open("vulkan", &device), LANECAST_OK);
  const char* source = "kernel pick<T>(x: f32[N], at: i32) -> (y: f32[N], n: T) { y[i] = x[at]; n = T(N) }";
  ASSERT_EQ(lanecast_program_parse(source, nullptr, &program), LANECAST_OK);
  EXPECT_STREQ(lanecast_program_kernel_name(program, 0), "pick");
  const char* dynamic = "N";
  const lanecast_type_binding type = {"T", LANECAST_U8};
  const lanecast_options options = {device, 1, &dynamic, 0, nullptr, 1, &type};
  ASSERT_EQ(lanecast_program_kernel(program, nullptr, &options, &kernel), LANECAST_OK);
  lanecast_program_release(program);
  EXPECT_STREQ(lanecast_kernel_input_name(kernel, 1), "at");
  EXPECT_EQ(lanecast_kernel_output_name(kernel, 2), nullptr);

  std::array<float, 5> memory = {1, 2, 3, 4, 5};
  const std::int64_t extent = 5;
  const lanecast_array array = {LANECAST_F32, 1, &extent, memory.data()};
  lanecast_tensor* whole = nullptr;
  std::array<lanecast_tensor*, 2> outputs = {};
  ASSERT_EQ(lanecast_tensor_borrow(device, &array, &whole), LANECAST_OK);
  ASSERT_EQ(lanecast_tensor_slice(whole, 1, 4, 0, outputs.data()), LANECAST_OK);
  std::array<lanecast_argument, 2> inputs = {
      {{LANECAST_ARGUMENT_TENSOR, {.tensor = outputs[0]}}, {LANECAST_ARGUMENT_INT, {.i64 = 2}}}};
  expect_failure(lanecast_kernel_call(kernel, 2, inputs.data(), 1, outputs.data()), LANECAST_USAGE_ERROR, "2 outputs");
  expect_failure(lanecast_kernel_call(kernel, 2, nullptr, 2, outputs.data()), LANECAST_USAGE_ERROR, "'inputs' is NULL");
  ASSERT_EQ(lanecast_kernel_call(kernel, 2, inputs.data(), 2, outputs.data()), LANECAST_OK);
  EXPECT_EQ(lanecast_device_wait(device), LANECAST_OK);
  EXPECT_THAT(memory, ElementsAre(1, 4, 4, 4, 5));
  std::uint8_t count = 0;
  EXPECT_EQ(lanecast_tensor_describe(outputs[1])->type, LANECAST_U8);
  EXPECT_EQ(lanecast_tensor_read(outputs[1], 0, &count, 1), LANECAST_OK);
  EXPECT_EQ(count, 3);

  inputs[1].value.i64 = 3;
  EXPECT_EQ(lanecast_kernel_call(kernel, 2, inputs.data(), 2, outputs.data()), LANECAST_OK);
  expect_failure(lanecast_device_wait(device), LANECAST_DATA_ERROR, "range");
  lanecast_device_release(device);
  lanecast_kernel_release(kernel);
  for (lanecast_tensor* tensor : {whole, outputs[0], outputs[1]}) lanecast_tensor_release(tensor);
}

TEST(CApi, LoadsAFileMovesElementsAndLogs) {
  const FreshCache cache;
  std::string log;
  const auto append = [](void* to, int /*is_warning*/, const char* message) {
    *static_cast<std::string*>(to) += message;
  };
  ASSERT_EQ(lanecast_set_log_callback(append, &log), LANECAST_OK);
  lanecast_device* device = nullptr;
  lanecast_program* program = nullptr;
  lanecast_kernel* kernel = nullptr;
  expect_failure(lanecast_program_load_file("none.lc", &program), LANECAST_DATA_ERROR, "none.lc");
  ASSERT_EQ(lanecast_program_load_file(LANECAST_SOURCE_DIR "/examples/matmul.lc", &program), LANECAST_OK);
  ASSERT_EQ(lanecast_program_kernel(program, "matmul", nullptr, &kernel), LANECAST_OK);
  ASSERT_EQ(lanecast_device_open("vulkan", &device), LANECAST_OK);

  std::array<float, 4> values = {1, 2, 3, 4};
  const std::int64_t extent = 4;
  const std::array<std::int64_t, 2> shape = {2, -1};
  const lanecast_array layout = {LANECAST_F32, 1, &extent, nullptr};
  lanecast_tensor* flat = nullptr;
  lanecast_tensor* matrix = nullptr;
  lanecast_tensor* squared = nullptr;
  ASSERT_EQ(lanecast_tensor_create(device, &layout, &flat), LANECAST_OK);
  ASSERT_EQ(lanecast_tensor_reshape(flat, 2, shape.data(), &matrix), LANECAST_OK);
  expect_failure(lanecast_tensor_write(flat, 4, values.data(), sizeof values), LANECAST_USAGE_ERROR, "offset 4");
  ASSERT_EQ(lanecast_tensor_write(flat, 0, values.data(), sizeof values), LANECAST_OK);
  const lanecast_argument factor = {LANECAST_ARGUMENT_TENSOR, {.tensor = matrix}};
  ASSERT_EQ(lanecast_kernel_call(kernel, 2, std::array{factor, factor}.data(), 1, &squared), LANECAST_OK);
  expect_failure(lanecast_tensor_copy(squared, flat), LANECAST_DATA_ERROR, "f32[2, 2]");
  ASSERT_EQ(lanecast_tensor_copy(squared, matrix), LANECAST_OK);
  ASSERT_EQ(lanecast_tensor_read(flat, 0, values.data(), sizeof values), LANECAST_OK);
  EXPECT_THAT(values, ElementsAre(7, 10, 15, 22));
  EXPECT_EQ(lanecast_set_log_callback(nullptr, nullptr), LANECAST_OK);
  EXPECT_THAT(log, HasSubstr("compiling kernel 'matmul'"));

  for (lanecast_tensor* tensor : {flat, matrix, squared}) lanecast_tensor_release(tensor);
  lanecast_kernel_release(kernel);
  lanecast_program_release(program);
  lanecast_device_release(device);
}

}  // namespace
}  // namespace lanecast
