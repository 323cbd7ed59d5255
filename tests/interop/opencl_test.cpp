#include "lanecast/opencl.h"

#include <numeric>

#include "driver/helpers.h"

namespace lanecast {
namespace {

class OwnOpenCl : public testing::Test {
 protected:
  OwnOpenCl() {
    cl_platform_id platform = nullptr;
    clGetPlatformIDs(1, &platform, nullptr);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, nullptr);
    context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueue(context, id, 0, nullptr);
    Floats values(512);
    std::iota(values.begin(), values.end(), 0.0F);
    memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, values.size() * 4, values.data(), nullptr);
  }
  ~OwnOpenCl() override {
    clReleaseMemObject(memory);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
  }

  Floats read(const opencl::Buffer& buffer, std::size_t count) const {
    Floats values(count);
    EXPECT_EQ(clEnqueueReadBuffer(queue, buffer.memory, CL_TRUE, buffer.offset, count * 4, values.data(), 0, nullptr,
                                  nullptr),
              CL_SUCCESS);
    return values;
  }

  cl_device_id id = nullptr;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
  cl_mem memory = nullptr;
};

TEST_F(OwnOpenCl, SharesBuffersBothWays) {
  const Device device = opencl::adopt(queue);
  const Kernel rows = compile("kernel k(x: f32[M, N]) -> (y: f32[M]) { y[i] = sum[j](x[i, j]) }");
  const Tensor sums = rows(opencl::wrap(device, {memory, 4, 40}, ScalarType::F32, {3, 2}));
  EXPECT_THAT(read(opencl::buffer_of(sums.slice(1, 3)), 2), ElementsAre(23, 43));
  rows.run({opencl::wrap(device, {memory, 1024}, ScalarType::F32, {3, 4})},
           {opencl::wrap(device, {memory, 0}, ScalarType::F32, {3})});
  EXPECT_THAT(read({memory}, 4), ElementsAre(1030, 1046, 1062, 3));

  const float changed = 7;
  const opencl::Buffer own = opencl::buffer_of(sums);
  clEnqueueWriteBuffer(queue, own.memory, CL_FALSE, own.offset, 4, &changed, 0, nullptr, nullptr);
  EXPECT_THAT(sums.to_vector<float>(), ElementsAre(7, 23, 43));
}

TEST_F(OwnOpenCl, WorksBetweenEventsWithNoWaitOnTheHost) {
  const Device device = opencl::adopt(queue);
  const Tensor x = opencl::wrap(device, {memory}, ScalarType::F32, {4});
  cl_event start = clCreateUserEvent(context, nullptr);
  opencl::wait_for(device, start);
  const Tensor z = compile(kAxpy)(x, x);
  cl_event end = opencl::signal(device);
  EXPECT_FALSE(device.record().ready());
  clSetUserEventStatus(start, CL_COMPLETE);
  EXPECT_EQ(clWaitForEvents(1, &end), CL_SUCCESS);
  EXPECT_THAT(z.to_vector<float>(), ElementsAre(0, 3, 6, 9));
  clReleaseEvent(start);
  clReleaseEvent(end);
}

TEST_F(OwnOpenCl, RefusesWhatItCannotUse) {
  constexpr ErrorKind kUsage = ErrorKind::Usage;
  const auto wrap = [&](const Device& device, std::int64_t pitch) {
    return opencl::wrap(device, {memory, 0, pitch}, ScalarType::F32, {3, 2});
  };
  EXPECT_THAT([&] { wrap(Device("opencl"), 0); }, Fails(kUsage, "another context"));
  EXPECT_THAT([&] { wrap(opencl::adopt(queue), 4); }, Fails(kUsage, "more than the pitch"));
  EXPECT_THAT([&] { wrap(opencl::adopt(queue), 1024); }, Fails(kUsage, "does not fit"));
  cl_command_queue unordered = clCreateCommandQueue(context, id, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, nullptr);
  EXPECT_THAT([&] { opencl::adopt(unordered); }, Fails(kUsage, "in-order"));
  clReleaseCommandQueue(unordered);
}

}  // namespace
}  // namespace lanecast
