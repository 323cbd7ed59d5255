#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>
#include <span>
#include <vector>

#include "driver/calls/handles.h"
#include "driver/calls/kernel_state.h"

namespace lanecast::detail {

/// Throws an `ErrorKind::Usage` that names the first input with neither an argument nor a default.
void require_inputs(const Declaration& kernel, Arguments inputs);

/// A call with its arguments checked and on the device, ready to run any number of times. The usual call needs no
/// heap memory. Its constructor's arguments must outlive it.
class Invocation {
 public:
  Invocation(const BoundCall& call, Arguments inputs, Tensors outputs);

  void run();
  std::vector<LaunchTime> profile();

  /// For a call on `host`. It points into this object.
  HostCall host_call() const;

 private:
  void add_outputs(Tensors outputs);
  void add_tensor(std::size_t input, const Argument& argument);
  bool must_copy(std::size_t input, const Storage& storage) const;

  const BoundCall& call_;
  const Signature& signature_;
  std::vector<Tensor> temporaries_;

  std::array<std::byte, 512> stack_;
  std::pmr::monotonic_buffer_resource memory_{stack_.data(), stack_.size()};
  std::pmr::vector<runtime::Argument> inputs_{&memory_};
  std::pmr::vector<runtime::Buffer*> outputs_{&memory_};
  std::pmr::vector<const Storage*> input_storage_{&memory_};
  std::pmr::vector<const Storage*> output_storage_{&memory_};
};

}  // namespace lanecast::detail
