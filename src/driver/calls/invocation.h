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

/// Throws an `ErrorKind::Usage` unless the call has that many.
void require_outputs(const BoundCall& call, std::size_t count);

/// A call with its arguments checked and on the device, ready to run. A tensor that its kernels cannot take as it
/// lies gets code that can or, failing that, a copy as a stand-in. The usual call needs no heap memory. Its
/// constructor's arguments must outlive it.
class Invocation {
 public:
  /// Without `kernel`, the call's own code must do.
  Invocation(const BoundCall& call, Arguments inputs, Tensors outputs, KernelState* kernel = nullptr);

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

  void arrange(Arguments inputs, Tensors outputs, KernelState* kernel);
  int input_updated_by(int output, const Tensor& tensor) const;
  void check_outputs(Tensors outputs) const;
  const Tensor& tensor_of(const Argument& argument);
  bool reads_on_device(const Argument& scalar, ScalarType declared) const;
  void add_output(int output, Tensors outputs);
  void add_input(int input);
  void copy_input(int input);
  bool overlaps_output(const runtime::Buffer* buffer) const;
  bool must_copy(int input) const;
  /// The buffer to pass if the tensor can be placed, and otherwise null.
  runtime::Buffer* place(const Tensor& tensor, bool is_output, int parameter);
  const Tensor& stand_in_for(const Tensor& tensor, const Parameter& parameter, bool filled);
  runtime::Call device_call() const { return {sizes_, inputs_, outputs_, updated_}; }

  const BoundCall& call_;
  const Signature& signature_;
  bool can_place_;
  bool can_place_updates_ = true;
  Placements placements_;
  std::vector<std::shared_ptr<runtime::Buffer>> placed_buffers_;
  std::shared_ptr<const Specialisation> placed_code_;
  const Specialisation* code_ = nullptr;
  std::list<Tensor> temporaries_;
  std::vector<Copy> copies_before_;
  std::vector<Copy> copies_after_;

  std::array<std::byte, 512> stack_;
  std::pmr::monotonic_buffer_resource memory_{stack_.data(), stack_.size()};
  std::pmr::vector<std::int64_t> sizes_{&memory_};
  std::pmr::vector<runtime::Argument> inputs_{&memory_};
  std::pmr::vector<runtime::Buffer*> outputs_{&memory_};
  std::pmr::vector<std::uint8_t> updated_{&memory_};
  /// What the kernels take, and null for an input that is no tensor.
  std::pmr::vector<const Tensor*> input_tensors_{&memory_};
  std::pmr::vector<const Tensor*> output_tensors_{&memory_};
};

}  // namespace lanecast::detail
