#include "command/bindings.h"

#include <filesystem>
#include <functional>
#include <map>
#include <set>

#include "command/values.h"

namespace lanecast::command {
namespace {

using Kind = ParameterInfo::Kind;

std::vector<std::string> bindable_names(const KernelInfo& kernel) {
  std::vector<std::string> names;
  for (const ParameterInfo& input : kernel.inputs) {
    if (!contains(kernel.sizes, input.name)) names.push_back(input.name);
  }
  names.insert(names.end(), kernel.sizes.begin(), kernel.sizes.end());
  names.insert(names.end(), kernel.type_variables.begin(), kernel.type_variables.end());
  return names;
}

Argument number_argument(Integer value) {
  return value < 0 ? Argument(static_cast<std::int64_t>(value)) : Argument(static_cast<std::uint64_t>(value));
}

/// Whether the text is meant as "3", "1,2" or "[1, 2]", and not as a file's name.
bool spells_elements(const std::string& text) {
  std::error_code unknown;
  if (parse_float(text)) return true;
  return text.find_first_not_of("0123456789.,+-e[]() ") == std::string::npos && !std::filesystem::exists(text, unknown);
}

[[noreturn]] void refuse_type(const npy::Reader& file, const std::string& input, std::string_view type,
                              std::string_view detail = {}) {
  refuse(ErrorKind::Data, "{} holds {}, but '{}' is {}{}{}", file.name(), file.header().type_name, input, type,
         detail.empty() ? "" : ": ", detail);
}

class BindingReader {
 public:
  BindingReader(const Request& request, const KernelInfo& kernel) : kernel_(kernel) {
    for (const std::string& text : request.bindings) {
      Assignment binding = parse_assignment(text);
      if (!values_.emplace(binding.name, std::move(binding.value)).second) {
        refuse(ErrorKind::Usage, "'{}' is bound twice", binding.name);
      }
    }
    if (!request.inputs.empty()) archive_ = npy::open_archive(request.inputs);
  }

  KernelBindings read() {
    for (const std::string& name : kernel_.type_variables) bind_type(name);
    for (const std::string& name : kernel_.sizes) bind_size(name);
    for (const ParameterInfo& input : kernel_.inputs) {
      InputBinding& binding = bound_.inputs.emplace_back();
      if (input.kind == Kind::Tensor) binding = bind_tensor(input);
      if (input.kind != Kind::Tensor && !contains(kernel_.sizes, input.name)) binding.argument = bind_scalar(input);
    }
    return std::move(bound_);
  }

 private:
  const std::string* value_of(const std::string& name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? nullptr : &found->second;
  }

  /// The file that a binding names, or else the archive's array of that name, or null.
  std::shared_ptr<npy::Reader> open(const std::string& name) const {
    if (const std::string* path = value_of(name)) return std::make_shared<npy::Reader>(npy::open_file(*path));
    const auto found = archive_.find(name);
    return found == archive_.end() ? nullptr : std::make_shared<npy::Reader>(found->second());
  }

  /// Nothing while it is a type variable that only a tensor will bind.
  std::optional<ScalarType> type_of(const ParameterInfo& input) const {
    const auto found = bound_.options.types.find(input.type_variable);
    return found == bound_.options.types.end() ? input.type : found->second;
  }

  void bind_type(const std::string& name) {
    const std::string* value = value_of(name);
    if (value == nullptr) return;
    const std::optional<ScalarType> type = parse_scalar_type(*value);
    if (!type) {
      refuse(ErrorKind::Usage, "in '{}={}', the type must be bool, i8 to i64, u8 to u64, f16, bf16, f32 or f64", name,
             *value);
    }
    bound_.options.types[name] = *type;
  }

  void bind_size(const std::string& name) {
    const std::string* value = value_of(name);
    if (value != nullptr && !value->ends_with(".npy")) {
      bound_.options.sizes[name] = parse_whole_number(*value, name + "=" + *value);
    } else if (const auto file = open(name)) {
      bound_.options.sizes[name] = read_scalar<std::int64_t>(*file, name, ScalarType::I64);
    }
  }

  InputBinding bind_tensor(const ParameterInfo& input) const {
    InputBinding binding;
    const std::string* value = value_of(input.name);
    if (value != nullptr && (*value == "random" || value->starts_with("random:"))) {
      const std::vector<std::string> parts = split(*value, ':');
      if (parts.size() == 3) binding.range = {parts[1], parts[2]};
      if (parts.size() > 1 && !binding.range) {
        refuse(ErrorKind::Usage, "'{0}={1}' is not of the form {0}=random:LOW:HIGH", input.name, *value);
      }
      binding.random = true;
    } else if (value != nullptr && spells_elements(*value)) {
      refuse(ErrorKind::Usage, "'{0}' is a tensor, so it takes {0}=FILE.npy or {0}=random:LOW:HIGH", input.name);
    } else if ((binding.file = open(input.name))) {
      const std::optional<ScalarType> type = type_of(input);
      check_convertible(*binding.file, input, type);
      binding.argument = HostArray{type.value_or(*binding.file->header().type), binding.file->header().shape};
    }
    return binding;
  }

  Argument bind_scalar(const ParameterInfo& input) const {
    if (const std::string* value = value_of(input.name); value != nullptr && !value->ends_with(".npy")) {
      if (*value == "true" || *value == "false") return *value == "true";
      const std::optional<Integer> integer = parse_integer(*value);
      if (integer && *integer >= INT64_MIN && *integer <= UINT64_MAX) return number_argument(*integer);
      const std::optional<double> number = parse_float(*value);
      const bool takes_floats = is_float(type_of(input).value_or(ScalarType::F64));
      if (number && takes_floats) return *number;
      refuse(ErrorKind::Usage, "'{}' is a scalar of {}, so it takes {}, not '{}'", input.name, type_name(input),
             takes_floats ? "a number such as 2.5" : "a whole number, true or false", *value);
    }
    const auto file = open(input.name);
    if (!file) return {};
    check_convertible(*file, input, type_of(input));
    const ScalarType stored = *file->header().type;
    if (stored == ScalarType::Bool) return read_scalar<std::uint8_t>(*file, input.name, stored) != 0;
    if (is_float(stored)) return read_scalar<double>(*file, input.name, ScalarType::F64);
    if (stored == ScalarType::U64) return read_scalar<std::uint64_t>(*file, input.name, stored);
    return read_scalar<std::int64_t>(*file, input.name, ScalarType::I64);
  }

  template <typename T>
  static T read_scalar(npy::Reader& file, const std::string& name, ScalarType type) {
    if (!file.header().type) refuse_type(file, name, "a number");
    if (file.layout().elements() != 1) {
      refuse(ErrorKind::Data, "{} holds {}, but '{}' is one number", file.name(),
             to_string(file.layout().type, file.layout().shape), name);
    }
    std::uint64_t stored = 0;
    file.read(&stored);
    T value{};
    try {
      convert({file.layout().type, {}, &stored}, type, &value);
    } catch (const Error& error) {
      refuse_type(file, name, name_of(type), error.what());
    }
    return value;
  }

  std::string_view type_name(const ParameterInfo& input) const {
    return type_of(input) ? name_of(*type_of(input)) : input.type_variable;
  }

  /// Whether integers are held exactly shows only once they are read.
  void check_convertible(const npy::Reader& file, const ParameterInfo& input, std::optional<ScalarType> type) const {
    if (!file.header().type) refuse_type(file, input.name, type_name(input));
    try {
      if (type) convert({*file.header().type, {0}}, *type, nullptr);
    } catch (const Error&) {
      refuse_type(file, input.name, type_name(input));
    }
  }

  const KernelInfo& kernel_;
  std::map<std::string, std::string> values_;
  std::map<std::string, std::function<npy::Reader()>> archive_;
  KernelBindings bound_;
};

}  // namespace

std::vector<Argument> KernelBindings::arguments() const {
  std::vector<Argument> all;
  for (const InputBinding& input : inputs) all.push_back(input.argument);
  return all;
}

void check_names(const Request& request, const std::vector<KernelInfo>& kernels) {
  std::set<std::string> names;
  std::set<std::string> sizes;
  std::set<std::string> outputs;
  for (const KernelInfo& kernel : kernels) {
    for (const std::string& name : bindable_names(kernel)) names.insert(name);
    sizes.insert(kernel.sizes.begin(), kernel.sizes.end());
    for (const ParameterInfo& output : kernel.outputs) outputs.insert(output.name);
  }
  const auto check = [&](const std::string& name, const std::set<std::string>& known, std::string_view what) {
    if (known.contains(name)) return;
    if (outputs.contains(name)) {
      refuse(ErrorKind::Usage, "'{0}' is an output, so it takes no binding; 'run -o DIR' writes DIR/{0}.npy", name);
    }
    const std::string owner = kernels.size() == 1 ? fmt::format("kernel '{}'", kernels[0].name) : request.file;
    refuse(ErrorKind::Usage, "{} has no {} '{}'; it has {}", owner, what, name,
           known.empty() ? "none" : join({known.begin(), known.end()}));
  };
  for (const std::string& text : request.bindings) check(parse_assignment(text).name, names, "input, size or type");
  for (const std::string& name : request.dynamic) check(name, sizes, "size");
  if (request.inputs.empty()) return;
  for (const auto& array : npy::open_archive(request.inputs)) {
    if (!names.contains(array.first)) note(fmt::format("'{}' in {} is not an input", array.first, request.inputs));
  }
}

KernelBindings read_bindings(const Request& request, const KernelInfo& kernel) {
  KernelBindings bound = BindingReader(request, kernel).read();
  for (const std::string& name : request.dynamic) {
    if (contains(kernel.sizes, name)) bound.options.dynamic.push_back(name);
  }
  bound.options.plain = request.plain;
  for (const std::string& text : request.knobs) {
    const Assignment knob = parse_assignment(text);
    bound.options.knobs[knob.name] = parse_whole_number(knob.value, text);
  }
  return bound;
}

void read_elements(npy::Reader& file, const std::string& input, ScalarType type, void* to) {
  HostArray stored = file.layout();
  if (stored.type == type) return file.read(to);
  const auto memory = std::make_unique_for_overwrite<std::byte[]>(static_cast<std::size_t>(stored.bytes()));
  file.read(memory.get());
  stored.data = memory.get();
  try {
    convert(stored, type, to);
  } catch (const Error& error) {
    refuse_type(file, input, name_of(type), error.what());
  }
  note(fmt::format("{} holds {}, which is converted to {} for '{}'", file.name(), name_of(stored.type), name_of(type),
                   input));
}

KernelInfo chosen_kernel(const Request& request, const Program& program) {
  if (request.kernels.size() > 1) refuse(ErrorKind::Usage, "only --emit bundle takes more than one -k");
  return program.kernel(request.kernels.empty() ? "" : request.kernels[0]).info();
}

BoundKernel bind_chosen_kernel(const Request& request, const Program& program) {
  const KernelInfo info = chosen_kernel(request, program);
  check_names(request, {info});
  KernelBindings bound = read_bindings(request, info);
  if (!request.device.empty()) bound.options.device = Device(request.device);
  return {program.kernel(info.name, bound.options), bound.arguments()};
}

}  // namespace lanecast::command
