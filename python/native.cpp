// The module lanecast._native: the C++ API as it is. What suits it to NumPy is written in Python.

#include <lanecast/external.h>
#include <lanecast/lanecast.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "buffer.h"
#include "dlpack.h"
#include "unlocked.h"

namespace nb = nanobind;

namespace lanecast::python {
namespace {

Argument to_argument(nb::handle value) {
  if (value.is_none()) return {};
  if (nb::isinstance<Tensor>(value)) return nb::cast<Tensor>(value);
  if (nb::isinstance<HostArray>(value)) return nb::cast<HostArray>(value);
  if (nb::isinstance<Buffer>(value)) return nb::cast<const Buffer&>(value).array();
  if (std::int64_t number = 0; nb::try_cast(value, number, false)) return number;
  if (std::uint64_t number = 0; nb::try_cast(value, number, false)) return number;
  return static_cast<double>(nb::float_(value));
}

std::vector<Argument> to_arguments(const nb::list& values) {
  std::vector<Argument> arguments;
  for (const nb::handle value : values) arguments.push_back(to_argument(value));
  return arguments;
}

const char* exception_name(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::Program: return "ProgramError";
    case ErrorKind::Data: return "DataError";
    case ErrorKind::Usage: return "UsageError";
    case ErrorKind::Device: return "DeviceError";
    default: return "Error";
  }
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("lanecast._errors").attr(exception_name(error.kind()));
    PyErr_Format(type.ptr(), "%s", error.what());  // This replaces any bytes that are not UTF-8.
  }
}

void bind_devices(nb::module_& module) {
  nb::class_<DeviceInfo>(module, "DeviceInfo")
      .def_ro("id", &DeviceInfo::id)
      .def_ro("api", &DeviceInfo::api)
      .def_ro("type", &DeviceInfo::type)
      .def_ro("name", &DeviceInfo::name)
      .def_ro("driver", &DeviceInfo::driver)
      .def_ro("uuid", &DeviceInfo::uuid)
      .def_ro("card", &DeviceInfo::card)
      .def_ro("memory_bytes", &DeviceInfo::memory_bytes)
      .def_ro("max_tensor_bytes", &DeviceInfo::max_tensor_bytes)
      .def_ro("capabilities", &DeviceInfo::capabilities)
      .def_ro("usable", &DeviceInfo::usable)
      .def_ro("selected", &DeviceInfo::selected)
      .def_ro("reason", &DeviceInfo::reason);
  nb::class_<Device>(module, "Device")
      .def("check_faults", &check_faults, nb::call_guard<Unlocked>())
      .def_prop_ro("info", &Device::info)
      .def("wait", &Device::wait, nb::call_guard<Unlocked>());
  module.def("devices", [](std::string_view selector) { return unlocked([&] { return devices(selector).devices; }); });
  module.def("open_device", [](std::string_view selector) { return unlocked([&] { return Device(selector); }); });
}

/// A tensor that works in the array's own memory, if the device can.
std::optional<Tensor> share_memory(const Device& device, nb::handle buffer) {
  const HostArray values = nb::cast<const Buffer&>(buffer).array();
  const std::shared_ptr<const void> owner(buffer.inc_ref().ptr(), [](PyObject* object) {
    if (!nb::is_alive()) return;  // A consumer of DLPack may let go after the interpreter has ended.
    const nb::gil_scoped_acquire lock;
    nb::handle(object).dec_ref();
  });
  return unlocked([&]() -> std::optional<Tensor> {
    if (device.info().type != "cpu" && device.info().type != "host") return std::nullopt;
    Tensor tensor = Tensor::borrow(device, values, owner);
    return tensor.host_data() == values.data || tensor.bytes() == 0 ? std::optional(tensor) : std::nullopt;
  });
}

void bind_tensors(nb::module_& module) {
  nb::enum_<ScalarType> types(module, "ScalarType");
  for (int i = 0; i <= static_cast<int>(ScalarType::F64); ++i) {
    const auto type = static_cast<ScalarType>(i);
    types.value(std::string(name_of(type)).c_str(), type);
  }
  nb::class_<Buffer>(module, "Buffer").def(nb::init<ScalarType, nb::handle, bool>());
  nb::class_<HostArray>(module, "Layout")
      .def(nb::init<ScalarType, Shape>())
      .def_ro("type", &HostArray::type)
      .def_ro("shape", &HostArray::shape);
  nb::class_<Tensor>(module, "Tensor")
      .def_static(
          "upload", [](const Device& device, const Buffer& from) { return Tensor(device, from.array()); },
          nb::call_guard<Unlocked>())
      .def_static("empty", &Tensor::empty, nb::call_guard<Unlocked>())
      .def_static("zeros", &Tensor::zeros, nb::call_guard<Unlocked>())
      .def_static("share", share_memory)
      .def_prop_ro("device", [](const Tensor& tensor) { return tensor.device(); })
      .def_prop_ro("type", &Tensor::type)
      .def_prop_ro("shape", &Tensor::shape)
      .def("reshape", &Tensor::reshape)
      .def("slice", &Tensor::slice)
      .def("copy_from", &Tensor::copy_from, nb::call_guard<Unlocked>())
      .def("to", &Tensor::to, nb::call_guard<Unlocked>())
      .def(
          "read", [](const Tensor& tensor, const Buffer& to) { tensor.read(to.bytes()); }, nb::call_guard<Unlocked>());
}

void bind_external(nb::module_& module) {
  using Memories = const std::vector<ExternalMemory>&;
  nb::class_<ExternalMemory>(module, "ExternalMemory")
      .def(nb::init<const Device&, std::int64_t>())
      .def_prop_ro("allocated_bytes", &ExternalMemory::allocated_bytes)
      .def("export_descriptor", &ExternalMemory::export_descriptor)
      .def("tensor", &ExternalMemory::tensor);
  nb::class_<ExternalSemaphore>(module, "ExternalSemaphore")
      .def(nb::init<const Device&>())
      .def("export_descriptor", &ExternalSemaphore::export_descriptor)
      .def(
          "acquire", [](const ExternalSemaphore& self, Memories memories) { self.acquire(memories); },
          nb::call_guard<Unlocked>())
      .def(
          "release", [](const ExternalSemaphore& self, Memories memories) { self.release(memories); },
          nb::call_guard<Unlocked>());
}

void bind_kernels(nb::module_& module) {
  nb::enum_<Emit>(module, "Emit")
      .value("ir", Emit::Ir)
      .value("opencl", Emit::OpenCl)
      .value("spirv-asm", Emit::SpirVAssembly)
      .value("plan", Emit::Plan);
  nb::class_<ParameterInfo>(module, "Parameter")
      .def_ro("name", &ParameterInfo::name)
      .def_ro("type", &ParameterInfo::type)
      .def_ro("type_variable", &ParameterInfo::type_variable)
      .def_ro("shape", &ParameterInfo::shape)
      .def_ro("has_default", &ParameterInfo::has_default)
      .def_prop_ro("is_size", [](const ParameterInfo& info) { return info.kind == ParameterInfo::Kind::Size; })
      .def_prop_ro("is_tensor", [](const ParameterInfo& info) { return info.kind == ParameterInfo::Kind::Tensor; });
  nb::class_<Kernel>(module, "Kernel")
      .def_prop_ro("name", [](const Kernel& kernel) { return kernel.info().name; })
      .def_prop_ro("inputs", [](const Kernel& kernel) { return kernel.info().inputs; })
      .def_prop_ro("outputs", [](const Kernel& kernel) { return kernel.info().outputs; })
      .def("device", [](const Kernel& kernel) { return unlocked([&] { return kernel.device(); }); })
      .def("vjp", &Kernel::vjp)
      .def("call",
           [](const Kernel& kernel, const nb::list& inputs) {
             const std::vector<Argument> arguments = to_arguments(inputs);
             return unlocked([&] { return kernel.call(arguments); });
           })
      .def("run",
           [](const Kernel& kernel, const nb::list& inputs, const std::vector<std::optional<Tensor>>& outputs) {
             const std::vector<Argument> arguments = to_arguments(inputs);
             return unlocked([&] { return kernel.call(arguments, outputs); });
           })
      .def("shapes",
           [](const Kernel& kernel, const nb::list& inputs) { return kernel.shapes(to_arguments(inputs)).outputs; })
      .def("explain",
           [](const Kernel& kernel, const nb::list& inputs, const std::string& target) {
             const std::vector<Argument> arguments = to_arguments(inputs);
             const Explanation explanation = unlocked([&] { return explain(kernel, arguments, target); });
             return std::pair(to_json(explanation), to_string(explanation));
           })
      .def("generate", [](const Kernel& kernel, Emit form, const nb::list& inputs, const std::string& target) {
        const std::vector<Argument> arguments = to_arguments(inputs);
        return unlocked([&] {
          std::vector<std::string> texts;
          for (GeneratedFile& file : generate(kernel, form, arguments, {.target = target})) {
            texts.push_back(std::move(file.contents));
          }
          return texts;
        });
      });
  nb::class_<Program>(module, "Program")
      .def(
          "kernel",
          [](const Program& program, std::string_view name, std::optional<Device> device,
             std::vector<std::string> dynamic, std::map<std::string, ScalarType> types) {
            return program.kernel(
                name, {.device = std::move(device), .dynamic = std::move(dynamic), .types = std::move(types)});
          },
          nb::arg("name"), nb::arg("device").none(), nb::arg("dynamic"), nb::arg("types"));
  module.def("read_program", [](const nb::bytes& contents, std::string_view name, std::string_view ending) {
    const std::string_view text(contents.c_str(), contents.size());
    return unlocked([&] {
      if (ending == ".lcb") return load_bundle(std::as_bytes(std::span(text)), name);
      Program program = ending == ".lcir" ? parse_ir(text, name) : parse(text, name);
      check(program);
      return program;
    });
  });
}

}  // namespace
}  // namespace lanecast::python

NB_MODULE(_native, module) {
  using namespace lanecast::python;
  nb::set_leak_warnings(false);  // Daemon threads and caches may hold handles to the end.
  nb::register_exception_translator(translate);
  watch_process();
  module.def("version", &lanecast::version);
  bind_devices(module);
  bind_tensors(module);
  bind_dlpack(module);
  bind_external(module);
  bind_kernels(module);
}
