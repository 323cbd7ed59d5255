#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory_resource>
#include <span>
#include <vector>

#include "driver/calls/handles.h"
#include "driver/calls/kernel_state.h"

namespace lanecast::detail {

/// Throws an `ErrorKind::Usage` that names the first input with neither an argument nor a default.
void require_inputs(const Declaration& kernel, Arguments inputs);

/// A call with its arguments checked and on the device, ready to run. A tensor that its kernels cannot take as it
/// lies gets a copy as a stand-in. The usual call needs no heap memory. Its constructor's arguments must outlive it.
class Invocation {
 public:
  Invocation(const BoundCall& call, Arguments inputs, Tensors outputs);

  void run();
  std::vector<LaunchTime> profile();

  /// For a call on `host`. It points into this object.
  HostCall host_call() const;

 private:
  struct Copy {
    const Parameter& parameter;
    Tensor from;
    Tensor to;
  };

  void check_outputs(Tensors outputs) const;
  const Tensor& tensor_of(const Argument& argument);
  void add_output(const Tensor& output);
  void add_input(int input);
  bool must_copy(int input) const;
  const Tensor& stand_in_for(const Tensor& tensor, const Parameter& parameter, bool filled);
  runtime::Call device_call() const { return {call_.sizes, inputs_, outputs_, updated_}; }

  const BoundCall& call_;
  const Signature& signature_;
  std::list<Tensor> temporaries_;
  std::vector<Copy> copies_before_;
  std::vector<Copy> copies_after_;

  std::array<std::byte, 512> stack_;
  std::pmr::monotonic_buffer_resource memory_{stack_.data(), stack_.size()};
  std::pmr::vector<runtime::Argument> inputs_{&memory_};
  std::pmr::vector<runtime::Buffer*> outputs_{&memory_};
  std::pmr::vector<std::uint8_t> updated_{&memory_};
  /// What the kernels take, and null for an input that is no tensor.
  std::pmr::vector<const Tensor*> input_tensors_{&memory_};
  std::pmr::vector<const Tensor*> output_tensors_{&memory_};
};

}  // namespace lanecast::detail
