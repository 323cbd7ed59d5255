#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/backend.h"
#include "runtime/opencl/api.h"

namespace lanecast::runtime::opencl {

/// A kernel object, which keeps its arguments from one launch to the next.
class ClKernel {
 public:
  ClKernel() = default;
  ClKernel(cl_program program, const std::string& entry);

  cl_kernel handle() const { return handle_.get(); }
  /// Does nothing if the argument already has the value that `identity` stands for.
  void set_argument(cl_uint position, std::size_t bytes, const void* value, std::uint64_t identity);

 private:
  Owned<cl_kernel> handle_;
  std::vector<std::optional<std::uint64_t>> arguments_;
};

class ClProgram final : public Program {
 public:
  ClProgram(const Context& context, const KernelCode& code, std::string_view binary);

  std::string binary() const override;
  cl_program handle() const { return program_.get(); }
  ClKernel& kernel() { return kernel_; }

 private:
  void load(std::string_view binary);
  void compile(std::string_view source);
  void build();
  void check_threads(int threads) const;
  std::string read_binary() const;

  const Context& context_;
  Owned<cl_program> program_;
  ClKernel kernel_;
};

}  // namespace lanecast::runtime::opencl
