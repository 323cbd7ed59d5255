// The part of lanecast/c.h that needs no compiler.

#include <memory>
#include <new>
#include <optional>
#include <utility>

#include "driver/calls/c_handles.h"
#include "lanecast/runtime.h"

namespace lanecast::c {
namespace {

static_assert(static_cast<int>(ScalarType::F64) == LANECAST_F64 && static_cast<int>(ScalarType::U8) == LANECAST_U8);

thread_local std::string last_error;

lanecast_status keep(lanecast_status status, const char* message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error.clear();
  }
  return status;
}

lanecast_status status_for(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::Program: return LANECAST_PROGRAM_ERROR;
    case ErrorKind::Data: return LANECAST_DATA_ERROR;
    case ErrorKind::Usage: return LANECAST_USAGE_ERROR;
    case ErrorKind::Device: return LANECAST_DEVICE_ERROR;
    default: return LANECAST_INTERNAL_ERROR;
  }
}

/// It points into `info`.
lanecast_device_info c_info(const DeviceInfo& info) {
  return {info.id.c_str(),     info.api.c_str(),  info.type.c_str(),    info.name.c_str(),
          info.driver.c_str(), info.memory_bytes, info.max_tensor_bytes};
}

ScalarType type_of(lanecast_type type) {
  const auto number = static_cast<unsigned>(type);
  if (number > LANECAST_F64) fail(ErrorKind::Usage, "{} is not a lanecast_type", number);
  return static_cast<ScalarType>(number);
}

Shape shape_of(const std::int64_t* extents, std::size_t rank) {
  const std::span<const std::int64_t> shape = list_of(extents, rank, "shape");
  return {shape.begin(), shape.end()};
}

HostArray array_of(const lanecast_array* array) {
  required(array, "array");
  return {type_of(array->type), shape_of(array->shape, array->rank), array->data};
}

const Tensor& tensor_of(const lanecast_tensor* tensor) { return required(tensor, "tensor")->handle; }

Argument argument_of(const lanecast_argument& argument) {
  switch (argument.kind) {
    case LANECAST_ARGUMENT_DEFAULT: return {};
    case LANECAST_ARGUMENT_TENSOR: return tensor_of(argument.value.tensor);
    case LANECAST_ARGUMENT_ARRAY: return array_of(argument.value.array);
    case LANECAST_ARGUMENT_INT: return argument.value.i64;
    case LANECAST_ARGUMENT_UINT: return argument.value.u64;
    case LANECAST_ARGUMENT_FLOAT: return argument.value.f64;
  }
  fail(ErrorKind::Usage, "{} is not a lanecast_argument_kind", static_cast<int>(argument.kind));
}

const char* name_at(const std::vector<ParameterInfo>& parameters, std::size_t index) {
  return index < parameters.size() ? parameters[index].name.c_str() : nullptr;
}

}  // namespace

lanecast_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return keep(status_for(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return keep(LANECAST_OUT_OF_HOST_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return keep(LANECAST_INTERNAL_ERROR, error.what());
  } catch (...) {
    return keep(LANECAST_INTERNAL_ERROR, "an unknown exception");
  }
}

Options options_of(const lanecast_options* options) {
  Options result;
  if (options == nullptr) return result;
  if (options->device != nullptr) result.device = options->device->handle;
  for (const char* name : list_of(options->dynamic, options->dynamic_count, "dynamic")) {
    result.dynamic.emplace_back(required(name, "a dynamic size's name"));
  }
  for (const lanecast_size_binding& size : list_of(options->sizes, options->size_count, "sizes")) {
    result.sizes[required(size.name, "a size's name")] = size.value;
  }
  for (const lanecast_type_binding& type : list_of(options->types, options->type_count, "types")) {
    result.types[required(type.name, "a type's name")] = type_of(type.type);
  }
  return result;
}

}  // namespace lanecast::c

namespace c = lanecast::c;

lanecast_tensor::lanecast_tensor(lanecast::Tensor tensor)
    : handle(std::move(tensor)),
      layout{static_cast<lanecast_type>(handle.type()), handle.shape().size(), handle.shape().data(), nullptr} {}

const char* lanecast_last_error() { return c::last_error.c_str(); }

const char* lanecast_version() { return lanecast::version().data(); }

lanecast_status lanecast_set_log_callback(lanecast_log_callback callback, void* context) {
  return c::status_of([&] {
    if (callback == nullptr) return lanecast::set_log_callback({});
    lanecast::set_log_callback([=](lanecast::LogLevel level, std::string_view message) {
      callback(context, level == lanecast::LogLevel::Warning, std::string(message).c_str());
    });
  });
}

lanecast_status lanecast_device_list_create(lanecast_device_list** list) {
  return c::create(list, [] {
    lanecast_device_list made{lanecast::devices("host").devices};
    for (const lanecast::DeviceInfo& info : made.devices) {
      if (info.usable) made.infos.push_back(c::c_info(info));
    }
    return made;
  });
}

const lanecast_device_info* lanecast_device_list_at(const lanecast_device_list* list, size_t index) {
  return list != nullptr && index < list->infos.size() ? &list->infos[index] : nullptr;
}

void lanecast_device_list_release(lanecast_device_list* list) { delete list; }

lanecast_status lanecast_device_open(const char* selector, lanecast_device** device) {
  return c::create(device, [&] {
    const lanecast::Device opened(selector != nullptr ? selector : "");
    return lanecast_device{opened, c::c_info(opened.info())};
  });
}

const lanecast_device_info* lanecast_device_describe(const lanecast_device* device) {
  return device != nullptr ? &device->info : nullptr;
}

lanecast_status lanecast_device_wait(const lanecast_device* device) {
  return c::status_of([&] { c::required(device, "device")->handle.wait(); });
}

void lanecast_device_release(lanecast_device* device) { delete device; }

lanecast_status lanecast_tensor_create(const lanecast_device* device, const lanecast_array* array,
                                       lanecast_tensor** tensor) {
  return c::create(tensor, [&] {
    const lanecast::Device& place = c::required(device, "device")->handle;
    const lanecast::HostArray values = c::array_of(array);
    return values.data != nullptr ? lanecast::Tensor(place, values)
                                  : lanecast::Tensor::empty(place, values.type, values.shape);
  });
}

lanecast_status lanecast_tensor_borrow(const lanecast_device* device, const lanecast_array* array,
                                       lanecast_tensor** tensor) {
  return c::create(tensor,
                   [&] { return lanecast::Tensor::borrow(c::required(device, "device")->handle, c::array_of(array)); });
}

const lanecast_array* lanecast_tensor_describe(const lanecast_tensor* tensor) {
  return tensor != nullptr ? &tensor->layout : nullptr;
}

lanecast_status lanecast_tensor_slice(const lanecast_tensor* tensor, int64_t begin, int64_t end, int axis,
                                      lanecast_tensor** view) {
  return c::create(view, [&] { return c::tensor_of(tensor).slice(begin, end, axis); });
}

lanecast_status lanecast_tensor_reshape(const lanecast_tensor* tensor, size_t rank, const int64_t* shape,
                                        lanecast_tensor** view) {
  return c::create(view, [&] { return c::tensor_of(tensor).reshape(c::shape_of(shape, rank)); });
}

lanecast_status lanecast_tensor_read(const lanecast_tensor* tensor, int64_t offset, void* to, size_t bytes) {
  return c::status_of([&] { c::tensor_of(tensor).read(c::list_of(static_cast<std::byte*>(to), bytes, "to"), offset); });
}

lanecast_status lanecast_tensor_write(const lanecast_tensor* tensor, int64_t offset, const void* from, size_t bytes) {
  return c::status_of(
      [&] { c::tensor_of(tensor).write(c::list_of(static_cast<const std::byte*>(from), bytes, "from"), offset); });
}

lanecast_status lanecast_tensor_copy(const lanecast_tensor* from, const lanecast_tensor* to) {
  return c::status_of([&] { c::tensor_of(to).copy_from(c::tensor_of(from)); });
}

void lanecast_tensor_release(lanecast_tensor* tensor) { delete tensor; }

lanecast_status lanecast_bundle_load(const void* bytes, size_t size, lanecast_program** program) {
  return c::create(
      program, [&] { return lanecast::load_bundle(c::list_of(static_cast<const std::byte*>(bytes), size, "bytes")); });
}

lanecast_status lanecast_bundle_load_file(const char* path, lanecast_program** program) {
  return c::create(program, [&] { return lanecast::load_bundle_file(c::required(path, "path")); });
}

const char* lanecast_program_kernel_name(const lanecast_program* program, size_t index) {
  return program != nullptr && index < program->kernel_names.size() ? program->kernel_names[index].c_str() : nullptr;
}

void lanecast_program_release(lanecast_program* program) { delete program; }

lanecast_status lanecast_program_kernel(const lanecast_program* program, const char* name,
                                        const lanecast_options* options, lanecast_kernel** kernel) {
  return c::create(kernel, [&] {
    return c::required(program, "program")->handle.kernel(name != nullptr ? name : "", c::options_of(options));
  });
}

const char* lanecast_kernel_input_name(const lanecast_kernel* kernel, size_t index) {
  return kernel != nullptr ? c::name_at(kernel->handle.info().inputs, index) : nullptr;
}

const char* lanecast_kernel_output_name(const lanecast_kernel* kernel, size_t index) {
  return kernel != nullptr ? c::name_at(kernel->handle.info().outputs, index) : nullptr;
}

void lanecast_kernel_release(lanecast_kernel* kernel) { delete kernel; }

lanecast_status lanecast_kernel_call(const lanecast_kernel* kernel, size_t input_count, const lanecast_argument* inputs,
                                     size_t output_count, lanecast_tensor** outputs) {
  return c::status_of([&] {
    std::vector<lanecast::Argument> arguments;
    for (const lanecast_argument& input : c::list_of(inputs, input_count, "inputs")) {
      arguments.push_back(c::argument_of(input));
    }
    std::vector<std::optional<lanecast::Tensor>> given;
    for (const lanecast_tensor* output : c::list_of(outputs, output_count, "outputs")) {
      given.push_back(output != nullptr ? std::optional(output->handle) : std::nullopt);
    }
    std::vector<std::unique_ptr<lanecast_tensor>> results;
    for (lanecast::Tensor& result : c::required(kernel, "kernel")->handle.call(arguments, given)) {
      results.push_back(std::make_unique<lanecast_tensor>(std::move(result)));
    }
    for (std::size_t i = 0; i < output_count; ++i) {
      if (outputs[i] == nullptr) outputs[i] = results[i].release();
    }
  });
}
