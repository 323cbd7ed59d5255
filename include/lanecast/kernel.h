#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "lanecast/device.h"
#include "lanecast/export.h"
#include "lanecast/tensor.h"

namespace lanecast {

namespace detail {
class KernelState;
struct ProgramState;
}  // namespace detail

/// What a caller passes for one input. Host memory is free again when the call returns.
struct Argument {
  using Value = std::variant<std::monostate, Tensor, HostArray, bool, std::int64_t, std::uint64_t, double>;
  Value value;  ///< Empty for the parameter's default.

  // NOLINTBEGIN(google-explicit-constructor)
  Argument() = default;
  Argument(Tensor tensor) : value(std::move(tensor)) {}
  Argument(HostArray array) : value(std::move(array)) {}
  template <Element T, std::size_t N>
  Argument(std::span<T, N> values) : value(view(values, {static_cast<std::int64_t>(values.size())})) {}
  template <Element T>
  Argument(const std::vector<T>& values) : Argument(std::span(values)) {}
  Argument(bool flag) : value(flag) {}
  Argument(std::signed_integral auto number) : value(static_cast<std::int64_t>(number)) {}
  template <std::unsigned_integral T>
  Argument(T number) : value(static_cast<std::uint64_t>(number)) {}
  Argument(std::floating_point auto number) : value(static_cast<double>(number)) {}
  Argument(const void*) = delete;
  // NOLINTEND(google-explicit-constructor)
};

/// For parameters: a span that may also be written as a list in braces.
template <typename T>
struct List : std::span<const T> {
  using std::span<const T>::span;
  List(std::span<const T> items) : std::span<const T>(items) {}  // NOLINT(google-explicit-constructor)
  List(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
};

/// By position. Trailing inputs that have defaults may be left out.
using Arguments = List<Argument>;
using Tensors = List<Tensor>;

/// Values for a schedule's parameters, by name.
using Knobs = std::map<std::string, std::int64_t>;

struct Options {
  /// Without one, a call runs where its tensors are or, if it has none, on the default device.
  std::optional<Device> device = {};
  /// Sizes for which one compiled kernel serves every value. Each new set of the others compiles once.
  std::vector<std::string> dynamic = {};
  /// Sizes and type variables that are fixed by name. Arguments must agree with them.
  std::map<std::string, std::int64_t> sizes = {};
  std::map<std::string, ScalarType> types = {};
  /// For measuring: use only the plain schedule, or these knobs in place of the defaults and of tuning results.
  bool plain = false;
  Knobs knobs = {};
};

/// A name as `KernelInfo` gives it: with its accents composed (NFC). The library's own functions take either form.
LANECAST_API std::string canonical_name(std::string_view name);

struct ParameterInfo {
  enum class Kind : std::uint8_t { Tensor, Scalar, Size };
  std::string name;
  Kind kind = Kind::Tensor;
  std::optional<ScalarType> type;  ///< Unless it has a `type_variable`.
  std::string type_variable;
  std::vector<std::string> shape;  ///< Each extent as a formula.
  bool has_default = false;
};

struct KernelInfo {
  enum class Origin : std::uint8_t { Language, Ir, Bundle, Native };
  std::string name;
  Origin origin = Origin::Language;
  std::vector<std::string> type_variables;
  std::vector<std::string> sizes;
  std::vector<ParameterInfo> inputs;
  std::vector<ParameterInfo> outputs;
};

/// The type and shape of each parameter of a call, without data.
struct CallShapes {
  std::vector<HostArray> inputs;
  std::vector<HostArray> outputs;
};

struct Preparation {
  int launches = 0;
  double driver_seconds = 0;  ///< Spent in the driver's compiler.
};

struct LaunchTime {
  std::string name;
  double seconds = 0;           ///< Between the device's own timestamps.
  std::int64_t operations = 0;  ///< The compiler's estimates.
  std::int64_t bytes = 0;
};

/// A handle to a kernel, which is compiled for each new device, set of types and set of static sizes when first
/// called with them. Any thread may call it.
class LANECAST_API Kernel {
 public:
  const KernelInfo& info() const;
  /// Where a call without tensors runs.
  Device device() const;

  /// Starts a call of a kernel that has one output.
  template <typename... Inputs>
  Tensor operator()(const Inputs&... inputs) const {
    return call_for_one(std::array<Argument, sizeof...(Inputs)>{Argument(inputs)...});
  }

  /// Starts a call, with new tensors for the outputs.
  std::vector<Tensor> call(Arguments inputs) const;
  /// The same, with new tensors only for the outputs that are left empty. The others are as for `run`.
  std::vector<Tensor> call(Arguments inputs, List<std::optional<Tensor>> outputs) const;
  /// Starts a call that writes to `outputs`. An output that is also an input gives the result of separate tensors,
  /// with no copy wherever the schedule allows. Two outputs must not overlap.
  void run(Arguments inputs, Tensors outputs) const;

  /// Works out a call's shapes, also of the inputs that are left empty, and compiles nothing.
  CallShapes shapes(Arguments inputs = {}) const;
  /// Compiles what the call needs. Inputs need no data.
  Preparation prepare(Arguments inputs) const;

  /// Runs the call once, waits, and gives the time of each launch, and of each copy of an argument that it needs.
  std::vector<LaunchTime> profile(Arguments inputs, Tensors outputs) const;
  /// The seconds that one call takes: the median of five batches of back-to-back calls, each with one wait.
  double time(Arguments inputs, Tensors outputs) const;

  /// The kernel that takes this one's inputs, then a gradient for each float output, and gives a gradient for each
  /// float input, scalars too. It has the same options, but for knobs. Only a kernel in the language has one.
  Kernel vjp() const;

 private:
  friend struct detail::Access;
  explicit Kernel(std::shared_ptr<detail::KernelState> state) : state_(std::move(state)) {}
  Tensor call_for_one(Arguments inputs) const;
  std::shared_ptr<detail::KernelState> state_;
};

/// A handle to the kernels of one source text or bundle.
class LANECAST_API Program {
 public:
  std::vector<std::string> kernel_names() const;
  /// Without a name, the last one.
  Kernel kernel(std::string_view name = {}, const Options& options = {}) const;

 private:
  friend struct detail::Access;
  explicit Program(std::shared_ptr<const detail::ProgramState> state) : state_(std::move(state)) {}
  std::shared_ptr<const detail::ProgramState> state_;
};

}  // namespace lanecast
