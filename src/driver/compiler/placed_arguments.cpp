#include "driver/compiler/placed_arguments.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "program/builder.h"
#include "program/links.h"
#include "support/plan.h"
#include "support/scalar.h"

namespace lanecast::driver {
namespace {

using detail::Placement;
using frontend::IndexId;
using frontend::NodeId;
using frontend::Op;
using frontend::TensorId;
using frontend::TensorKind;

/// Puts all of `program` after what `front` holds.
void append(frontend::Program& front, frontend::Program program) {
  const std::size_t counts[] = {front.nodes.size(), front.indices.size(), front.tensors.size(), front.loops.size()};
  const auto move_all = [&](auto& from, auto& to) {
    for (auto& part : from) {
      frontend::for_each_link(part, [&](frontend::Part kind, std::int32_t& id) {
        id += static_cast<std::int32_t>(counts[static_cast<int>(kind)]);
      });
      to.push_back(std::move(part));
    }
  };
  move_all(program.nodes, front.nodes);
  move_all(program.indices, front.indices);
  move_all(program.tensors, front.tensors);
  move_all(program.loops, front.loops);
}

/// Builds what reaches the flat buffers first, since a program's parts come before their users.
class Placer {
 public:
  explicit Placer(frontend::Program program) : program_(std::move(program)), builder_(program_.source) {
    signature() = program_.signature;
  }

  frontend::Program run(const detail::Placements& placements) {
    for (const Placement& placement : placements) place(placement);
    frontend::Program result = std::move(builder_.program());
    const std::size_t first_own = result.tensors.size();
    append(result, std::move(program_));
    for (const Access& access : accesses_) connect(result, first_own, access);
    return result;
  }

 private:
  /// How one parameter reaches its flat buffer: the place in that of each point of the indices.
  struct Access {
    bool is_output = false;
    int parameter = 0;
    TensorId flat = 0;
    std::vector<IndexId> indices = {};
    NodeId position = -1;
    NodeId element = -1;  ///< For an input.
    TensorId scalar = -1;
  };

  Signature& signature() { return builder_.program().signature; }

  std::string unused_name(std::string name) {
    const auto named = [&](const Parameter& parameter) { return parameter.name == name; };
    while (std::ranges::count(signature().sizes, name) > 0 || std::ranges::any_of(signature().inputs, named) ||
           std::ranges::any_of(signature().outputs, named)) {
      name += '_';
    }
    return name;
  }

  SizeExpr add_size(const std::string& name) {
    signature().sizes.push_back(unused_name(name));
    return SizeExpr::symbol(static_cast<int>(signature().sizes.size()) - 1, signature().sizes.back());
  }

  NodeId operation(Op op, ScalarType type, std::vector<NodeId> operands) {
    return builder_.operation(op, type, std::move(operands), {});
  }

  void place(const Placement& placement) {
    const Parameter declared = (placement.is_output ? signature().outputs : signature().inputs)[placement.parameter];
    const auto lanes = static_cast<std::int64_t>(kBufferAlignment / size_of(placement.type));
    const SizeExpr start = add_size(declared.name + "_start") * lanes + placement.lead;
    std::vector<SizeExpr> strides;
    SizeExpr length = start + 1;
    for (std::size_t axis = 0; axis < declared.shape.size(); ++axis) {
      SizeExpr& stride = strides.emplace_back(product(std::span(declared.shape).subspan(axis + 1)));
      if (axis == 0 && placement.pitch > 0) stride = placement.pitch;
      if (axis == 0 && placement.pitch == Placement::kDynamicPitch) stride = add_size(declared.name + "_pitch");
      length = length + (declared.shape[axis] - 1) * stride;
    }

    const int read_input = placement.is_output ? placement.updated_input : placement.parameter;
    const int input = read_input >= 0 ? read_input : static_cast<int>(signature().inputs.size());
    if (read_input < 0) signature().inputs.push_back({unused_name(declared.name + "_around")});
    const std::string name = signature().inputs[input].name;
    signature().inputs[input] = {name, ParameterKind::Tensor, placement.type, {length}};
    const TensorId flat = builder_.add_tensor({name, TensorKind::Input, placement.type, {length}, input});
    if (read_input >= 0) {
      Access& access = add_access({false, input, flat}, declared.shape, start, strides);
      access.element = builder_.read(flat, {access.position}, {});
      if (declared.kind == ParameterKind::Scalar) access.scalar = add_scalar(declared, access.element);
      for (Parameter& output : signature().outputs) {
        if (output.in_place_of == input) output.in_place_of.reset();
      }
    }
    if (placement.is_output) {
      add_access({true, placement.parameter, flat}, declared.shape, start, strides);
      signature().outputs[placement.parameter] = {declared.name, ParameterKind::Tensor, placement.type, {length}, {},
                                                  input};
    }
  }

  Access& add_access(Access access, const std::vector<SizeExpr>& shape, const SizeExpr& start,
                     const std::vector<SizeExpr>& strides) {
    access.position = builder_.size_node(start);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      access.indices.push_back(builder_.add_index({"i" + std::to_string(axis), shape[axis]}));
      const NodeId step = operation(Op::Mul, ScalarType::I64,
                                    {builder_.index_node(access.indices.back()), builder_.size_node(strides[axis])});
      access.position = operation(Op::Add, ScalarType::I64, {access.position, step});
    }
    return accesses_.emplace_back(std::move(access));
  }

  /// An integer that the declared type cannot hold becomes a subscript out of range, so the error gives its value.
  TensorId add_scalar(const Parameter& declared, NodeId stored) {
    using enum ScalarType;
    const auto add_map = [&](NodeId value) {
      return builder_.add_tensor({.name = declared.name, .type = builder_.type_of(value), .value = value});
    };
    const ScalarType type = builder_.type_of(stored);
    const NodeId value = builder_.cast(stored, declared.type, {});
    if (!is_integer(type) ||
        (lowest_value(declared.type) <= lowest_value(type) && highest_value(type) <= highest_value(declared.type))) {
      return add_map(value);
    }
    const auto number = [&](WideInt limit) {
      return builder_.constant(I64, integer_bits(I64, std::min<WideInt>(limit, INT64_MAX)));
    };
    const NodeId wide = builder_.cast(stored, I64, {});
    const NodeId fits = operation(Op::And, Bool,
                                  {operation(Op::LessEqual, Bool, {number(lowest_value(declared.type)), wide}),
                                   operation(Op::LessEqual, Bool, {wide, number(highest_value(declared.type))})});
    const TensorId checked = builder_.add_tensor({.name = declared.name + " as " + std::string(name_of(declared.type)),
                                                  .type = declared.type,
                                                  .shape = {1},
                                                  .indices = {builder_.add_index({"only", 1})},
                                                  .value = value});
    return add_map(builder_.read(checked, {operation(Op::Where, I64, {fits, number(0), wide})}, {}));
  }

  static void connect(frontend::Program& program, std::size_t first_own, const Access& access) {
    if (access.scalar >= 0) {
      for (frontend::Node& node : program.nodes) {
        if (node.op == Op::Scalar && node.id == access.parameter) node = {Op::Read, node.type, {}, access.scalar};
      }
      return;
    }
    const auto own = std::find_if(program.tensors.begin() + static_cast<std::ptrdiff_t>(first_own),
                                  program.tensors.end(), [&](const frontend::Tensor& tensor) {
                                    return (access.is_output ? tensor.output : tensor.input) == access.parameter;
                                  });
    if (access.is_output) return scatter_output(program, static_cast<TensorId>(own - program.tensors.begin()), access);
    own->kind = TensorKind::Map;
    own->input.reset();
    own->indices = access.indices;
    own->value = access.element;
  }

  static void scatter_output(frontend::Program& program, TensorId id, const Access& access) {
    frontend::Tensor& own = program.tensors[id];
    frontend::Node element = {.op = Op::Read, .type = own.type, .id = id};
    for (const IndexId index : access.indices) {
      const auto is_index = [&](const frontend::Node& node) { return node.op == Op::Index && node.id == index; };
      element.operands.push_back(
          static_cast<NodeId>(std::ranges::find_if(program.nodes, is_index) - program.nodes.begin()));
    }
    program.nodes.push_back(std::move(element));
    program.tensors.push_back({.name = own.name,
                               .kind = TensorKind::Scatter,
                               .type = own.type,
                               .shape = program.tensors[access.flat].shape,
                               .output = std::exchange(own.output, std::nullopt),
                               .indices = access.indices,
                               .value = static_cast<NodeId>(program.nodes.size() - 1),
                               .subscripts = {access.position},
                               .initial = access.flat});
  }

  frontend::Program program_;
  frontend::Builder builder_;
  std::vector<Access> accesses_;
};

}  // namespace

frontend::Program place_arguments(frontend::Program program, const detail::Placements& placements) {
  if (placements.empty()) return program;
  return Placer(std::move(program)).run(placements);
}

}  // namespace lanecast::driver
