#include "dlpack.h"

#include <lanecast/error.h>
#include <lanecast/tensor.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "unlocked.h"

namespace nb = nanobind;

namespace lanecast::python {
namespace {

// The layout and the codes of DLPack 1.0.
enum class DeviceCode : std::int32_t { Cpu = 1, CudaPinned = 3, RocmPinned = 11 };
enum class TypeCode : std::uint8_t { Int = 0, Unsigned = 1, Float = 2, BFloat = 4, Bool = 6 };
constexpr std::uint32_t kMajorVersion = 1;
constexpr std::uint64_t kReadOnly = 1;
constexpr std::uint64_t kIsCopied = 2;

struct Description {
  void* data = nullptr;
  DeviceCode device = DeviceCode::Cpu;
  std::int32_t device_id = 0;
  std::int32_t rank = 0;
  TypeCode code = TypeCode::Float;
  std::uint8_t bits = 0;
  std::uint16_t lanes = 1;
  std::int64_t* shape = nullptr;
  std::int64_t* strides = nullptr;  ///< In elements. Null is row-major.
  std::uint64_t byte_offset = 0;
};

struct Unversioned {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";

  Description tensor;
  void* context = nullptr;
  void (*deleter)(Unversioned*) = nullptr;
};

struct Versioned {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";

  std::uint32_t major = kMajorVersion;
  std::uint32_t minor = 0;
  void* context = nullptr;
  void (*deleter)(Versioned*) = nullptr;
  std::uint64_t flags = 0;
  Description tensor;
};

TypeCode code_of(ScalarType type) {
  if (type == ScalarType::Bool) return TypeCode::Bool;
  if (type == ScalarType::BF16) return TypeCode::BFloat;
  if (type >= ScalarType::F16) return TypeCode::Float;
  return type >= ScalarType::U8 ? TypeCode::Unsigned : TypeCode::Int;
}

/// A producer's array, which this keeps alive.
struct Imported {
  std::shared_ptr<void> owner = {};
  std::uintptr_t address = 0;
  ScalarType type = ScalarType::F32;
  Shape shape = {};
  std::optional<Shape> strides = {};
  bool read_only = false;
};

ScalarType type_of(const Description& tensor) {
  for (int number = 0; number <= static_cast<int>(ScalarType::F64); ++number) {
    const auto type = static_cast<ScalarType>(number);
    if (tensor.code == code_of(type) && tensor.bits == 8 * size_of(type) && tensor.lanes == 1) return type;
  }
  throw Error(ErrorKind::Usage, "there are no tensors of DLPack's type " +
                                    std::to_string(static_cast<int>(tensor.code)) + " with " +
                                    std::to_string(tensor.lanes * tensor.bits) + " bits");
}

/// A capsule that is refused stays unused, so it calls the deleter itself.
template <typename Managed>
Imported take(nb::handle capsule, Managed* managed, bool read_only) {
  const Description& tensor = managed->tensor;
  if (tensor.device != DeviceCode::Cpu && tensor.device != DeviceCode::CudaPinned &&
      tensor.device != DeviceCode::RocmPinned) {
    throw nb::buffer_error("the array's library did not bring it to host memory");
  }
  Imported array = {.address = reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset,
                    .type = type_of(tensor),
                    .shape = Shape(tensor.shape, tensor.shape + tensor.rank),
                    .read_only = read_only};
  if (tensor.strides != nullptr) array.strides.emplace(tensor.strides, tensor.strides + tensor.rank);
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  array.owner.reset(managed, [](Managed* held) {
    if (held->deleter != nullptr) held->deleter(held);
  });
  return array;
}

template <typename Managed>
Managed* contents_of(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Managed::kName) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
}

Imported import_capsule(nb::handle capsule) {
  if (auto* managed = contents_of<Unversioned>(capsule.ptr())) return take(capsule, managed, false);
  auto* managed = contents_of<Versioned>(capsule.ptr());
  if (managed == nullptr) throw nb::buffer_error("__dlpack__ gave no DLPack capsule, or one that has been used");
  if (managed->major != kMajorVersion) {
    const std::string message = "the array is of DLPack " + std::to_string(managed->major) + ", and Lanecast reads 1";
    throw nb::buffer_error(message.c_str());
  }
  return take(capsule, managed, (managed->flags & kReadOnly) != 0);
}

/// It holds nothing of Python's, so a consumer may delete it on any thread.
template <typename Managed>
struct Exported {
  Managed managed;
  Tensor tensor;
  Shape shape = tensor.shape();
  Shape strides = Shape(shape.size(), 1);
};

template <typename Managed>
nb::object make_capsule(Managed managed, const Tensor& tensor, void* data) {
  auto exported = std::make_unique<Exported<Managed>>(Exported<Managed>{managed, tensor});
  Shape& shape = exported->shape;
  for (std::size_t axis = shape.size(); axis > 1; --axis) {
    exported->strides[axis - 2] = exported->strides[axis - 1] * shape[axis - 1];
  }
  exported->managed.tensor = {.data = tensor.bytes() == 0 ? nullptr : data,
                              .rank = static_cast<std::int32_t>(shape.size()),
                              .code = code_of(tensor.type()),
                              .bits = static_cast<std::uint8_t>(8 * size_of(tensor.type())),
                              .shape = shape.data(),
                              .strides = exported->strides.data()};
  exported->managed.context = exported.get();
  exported->managed.deleter = [](Managed* self) { delete static_cast<Exported<Managed>*>(self->context); };
  PyObject* capsule = PyCapsule_New(&exported->managed, Managed::kName, [](PyObject* self) {
    if (auto* unused = contents_of<Managed>(self)) unused->deleter(unused);
  });
  if (capsule == nullptr) throw nb::python_error();
  exported.release();  // NOLINT(bugprone-unused-return-value)
  return nb::steal(capsule);
}

/// `copy` is as for `__dlpack__`.
nb::object export_tensor(Tensor tensor, bool versioned, std::optional<bool> copy) {
  void* data = copy == true ? nullptr : unlocked([&] { return tensor.host_data(); });
  const bool copied = data == nullptr;
  if (copied && copy == false) throw nb::buffer_error("only a dense tensor on a CPU can be shared with no copy");
  if (copied) {
    data = unlocked([&] {
      const Tensor on_host = Tensor::empty(Device("host"), tensor.type(), tensor.shape());
      tensor.read({static_cast<std::byte*>(on_host.host_data()), static_cast<std::size_t>(tensor.bytes())});
      tensor = on_host;
      return tensor.host_data();
    });
  }
  if (!versioned) return make_capsule(Unversioned(), tensor, data);
  return make_capsule(Versioned{.flags = copied ? kIsCopied : 0, .tensor = {}}, tensor, data);
}

}  // namespace

void bind_dlpack(nb::module_& module) {
  nb::class_<Imported>(module, "Imported")
      .def_ro("address", &Imported::address)
      .def_ro("type", &Imported::type)
      .def_ro("shape", &Imported::shape)
      .def_ro("strides", &Imported::strides)
      .def_ro("read_only", &Imported::read_only);
  module.def("import_dlpack", import_capsule);
  module.def("export_dlpack", export_tensor, nb::arg("tensor"), nb::arg("versioned"), nb::arg("copy").none());
}

}  // namespace lanecast::python
