#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/backend.h"
#include "runtime/opencl/api.h"

namespace lanecast::runtime::opencl {

class ClProgram final : public Program {
 public:
  ClProgram(const Context& context, const KernelCode& code, std::string_view binary);

  std::string binary() const override;
  cl_kernel kernel() const { return kernel_.get(); }
  /// Does nothing if the argument already has the value that `identity` stands for.
  void set_argument(cl_uint position, std::size_t bytes, const void* value, std::uint64_t identity);

 private:
  void load(std::string_view binary);
  void compile(std::string_view source);
  void build();
  std::string read_binary() const;

  const Context& context_;
  Owned<cl_program> program_;
  Owned<cl_kernel> kernel_;
  std::vector<std::optional<std::uint64_t>> arguments_;
};

}  // namespace lanecast::runtime::opencl
