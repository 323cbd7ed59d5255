#pragma once

// Builds kernel IR, and turns it into device code. It needs neither the language's front end nor a driver.
// docs/kernel-ir.md gives the meaning of everything here. Every failure is a `lanecast::Error`.

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lanecast/error.h"
#include "lanecast/export.h"
#include "lanecast/scalar_type.h"

namespace lanecast::kernel_ir {

namespace detail {
struct Handles;
struct ValueState;
struct BufferState;
struct ModuleState;
}  // namespace detail

struct Type {
  ScalarType scalar = ScalarType::I32;
  int lanes = 1;

  bool operator==(const Type&) const = default;
};

/// An expression, type-checked and simplified as it is built. A C++ number takes the type of what it meets, and a
/// scalar beside a vector is broadcast. What is made from a variable keeps the value that it had then.
class LANECAST_API Value {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Value(bool flag);
  Value(std::int64_t number);
  Value(std::uint64_t number);
  Value(double number);
  template <std::signed_integral Number>
  Value(Number number) : Value(static_cast<std::int64_t>(number)) {}
  template <std::unsigned_integral Number>
  Value(Number number) : Value(static_cast<std::uint64_t>(number)) {}
  Value(const void*) = delete;
  // NOLINTEND(google-explicit-constructor)

  /// `Builder::loop_while` evaluates again only the temporaries of its condition, so a copy is marked as none.
  Value(const Value& other) : state_(other.state_), is_temporary_(false) {}
  Value& operator=(const Value& other) { return *this = Value(other); }
  Value(Value&&) = default;
  Value& operator=(Value&&) = default;

  Type type() const;

 private:
  friend struct detail::Handles;
  explicit Value(std::shared_ptr<const detail::ValueState> state) : state_(std::move(state)) {}
  std::shared_ptr<const detail::ValueState> state_;
  bool is_temporary_ = true;
};

/// An operation whose operands decide its type, by its name in the text form: "sqrt", "fma", "select", "concat".
LANECAST_API Value call(std::string_view operation, std::initializer_list<Value> operands);
LANECAST_API Value call(std::string_view operation, std::vector<Value> operands);
LANECAST_API Value cast(ScalarType type, Value value);
LANECAST_API Value bitcast(Type type, Value value);
LANECAST_API Value broadcast(Value scalar, int lanes);
LANECAST_API Value ramp(Value base, Value stride, int lanes);
LANECAST_API Value slice(Value vector, int first, int lanes = 1);

inline Value operator+(Value a, Value b) { return call("add", {std::move(a), std::move(b)}); }
inline Value operator-(Value a, Value b) { return call("sub", {std::move(a), std::move(b)}); }
inline Value operator*(Value a, Value b) { return call("mul", {std::move(a), std::move(b)}); }
/// For floats. Integers have "floor_div".
inline Value operator/(Value a, Value b) { return call("div", {std::move(a), std::move(b)}); }
inline Value operator%(Value a, Value b) { return call("mod", {std::move(a), std::move(b)}); }
inline Value operator&(Value a, Value b) { return call("bit_and", {std::move(a), std::move(b)}); }
inline Value operator|(Value a, Value b) { return call("bit_or", {std::move(a), std::move(b)}); }
inline Value operator^(Value a, Value b) { return call("bit_xor", {std::move(a), std::move(b)}); }
inline Value operator<<(Value a, Value b) { return call("shift_left", {std::move(a), std::move(b)}); }
inline Value operator>>(Value a, Value b) { return call("shift_right", {std::move(a), std::move(b)}); }
inline Value operator==(Value a, Value b) { return call("equal", {std::move(a), std::move(b)}); }
inline Value operator!=(Value a, Value b) { return call("not_equal", {std::move(a), std::move(b)}); }
inline Value operator<(Value a, Value b) { return call("less", {std::move(a), std::move(b)}); }
inline Value operator<=(Value a, Value b) { return call("less_equal", {std::move(a), std::move(b)}); }
inline Value operator>(Value a, Value b) { return std::move(b) < std::move(a); }
inline Value operator>=(Value a, Value b) { return std::move(b) <= std::move(a); }
inline Value operator&&(Value a, Value b) { return call("logical_and", {std::move(a), std::move(b)}); }
inline Value operator||(Value a, Value b) { return call("logical_or", {std::move(a), std::move(b)}); }
inline Value operator!(Value a) { return call("logical_not", {std::move(a)}); }
inline Value operator~(Value a) { return call("bit_not", {std::move(a)}); }
inline Value operator-(Value a) { return call("negate", {std::move(a)}); }

class Buffer {
 private:
  friend struct detail::Handles;
  explicit Buffer(std::shared_ptr<const detail::BufferState> state) : state_(std::move(state)) {}
  std::shared_ptr<const detail::BufferState> state_;
};

/// `buffer[index if predicate]`
struct Access {
  Buffer buffer;
  Value index;
  Value predicate = true;
};

/// Appends statements to one kernel of a module. What a callback adds goes into the block that it stands for.
class LANECAST_API Builder {
 public:
  /// A parameter, or a buffer that the kernel declares.
  Buffer buffer(std::string_view name) const;
  /// A scalar or a size.
  Value parameter(std::string_view name) const;
  Value local_id(int axis) const;
  Value group_id(int axis) const;
  Value constant(Type type, Value number) const;

  Value let(std::string name, const Value& value) const;
  Value var(std::string name, const Value& initial) const;
  void assign(const Value& variable, const Value& value) const;

  /// A scalar index gives this many consecutive elements; a vector index gives one for each lane.
  Value load(Access from, int lanes = 1) const;
  void store(const Access& to, const Value& value) const;
  /// Takes the name and the operands of the text form, as in `atomic("atomic_add", at, {1})`. Gives the old value.
  Value atomic(std::string_view operation, Access at, std::initializer_list<Value> operands) const;
  Value atomic(std::string_view operation, Access at, std::vector<Value> operands) const;

  void when(const Value& condition, const std::function<void()>& then,
            const std::function<void()>& otherwise = {}) const;
  void loop(std::string name, const Value& begin, const Value& end, const Value& step,
            const std::function<void(Value)>& body) const;
  /// Before each round it evaluates all that is written in the condition, loads and atomics too. A `Value` that was
  /// given a C++ name stays what it was, unless it is a variable or the whole condition.
  void loop_while(Value condition, const std::function<void()>& body) const;

  void barrier(bool global = false) const;
  Value shuffle(Value value, Value source, int width) const;
  void check(const Value& condition, const std::string& message) const;

 private:
  friend class Module;
  Builder(std::shared_ptr<detail::ModuleState> state, std::size_t kernel) : state_(std::move(state)), kernel_(kernel) {}
  std::shared_ptr<detail::ModuleState> state_;
  std::size_t kernel_;
};

struct Code {
  struct File {
    std::string name;
    std::string contents;  ///< OpenCL C, or the bytes of a SPIR-V module.
  };
  std::vector<File> files;  ///< One for each kernel.
  std::string plan;         ///< JSON that says how to launch them.
};

/// A handle to kernels and the plan that launches them. One thread at a time may use it, its builders and its values.
class LANECAST_API Module {
 public:
  /// Reads the text form. A module to be built gives its declarations so, and leaves its kernels' bodies open: `{}`.
  explicit Module(std::string text, std::string file_name = "<text>");

  Builder kernel(std::string_view name) const;

  void verify() const;
  std::string print() const;
  /// Verifies, and compiles for a named target such as "portable-opencl" or "portable-vulkan".
  Code emit(std::string_view target) const;

 private:
  std::shared_ptr<detail::ModuleState> state_;
};

}  // namespace lanecast::kernel_ir
