#pragma once

#include <string>
#include <string_view>

#include "runtime/backend.h"
#include "runtime/opencl/api.h"

namespace lanecast::runtime::opencl {

class ClProgram final : public Program {
 public:
  ClProgram(const Context& context, const KernelCode& code, std::string_view binary);

  std::string binary() const override;
  cl_kernel kernel() const { return kernel_.get(); }

 private:
  void load(std::string_view binary);
  void compile(std::string_view source);
  void build();
  std::string read_binary() const;

  const Context& context_;
  Owned<cl_program> program_;
  Owned<cl_kernel> kernel_;
};

}  // namespace lanecast::runtime::opencl
