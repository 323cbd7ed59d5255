#include <algorithm>

#include "command/call.h"
#include "command/output_files.h"
#include "npy/npy.h"

namespace lanecast::command {
namespace {

constexpr std::int64_t kWrittenAtOnce = std::int64_t{16} << 20;

void write_npy(const Tensor& tensor, const OutputFiles::Sink& sink) {
  const std::string header = npy::format_header(tensor.type(), tensor.shape());
  sink(std::as_bytes(std::span(header)));
  std::vector<std::byte> part;
  for (std::int64_t at = 0; at < tensor.bytes(); at += kWrittenAtOnce) {
    part.resize(static_cast<std::size_t>(std::min(kWrittenAtOnce, tensor.bytes() - at)));
    tensor.read(part, at);
    sink(part);
  }
}

void write_outputs(const Call& call, const std::filesystem::path& folder) {
  make_folder(folder, ".npy");
  OutputFiles files;
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    const std::string& name = call.kernel.info().outputs[i].name;
    // A bundle can hold any name.
    if (name.find('/') != std::string::npos) refuse(ErrorKind::Data, "the output '{}' cannot name a file", name);
    files.add(folder / (name + ".npy"), [&](const OutputFiles::Sink& sink) { write_npy(call.outputs[i], sink); });
  }
  files.commit();
}

void show_outputs(const Call& call) {
  fmt::print("{} on {} ({})\n", call.kernel.info().name, call.device.info().id, call.device.info().name);
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    const Tensor& output = call.outputs[i];
    fmt::print("{}: {} ={}{}\n", call.kernel.info().outputs[i].name, to_string(output.type(), output.shape()),
               output.shape().size() > 1 ? '\n' : ' ', to_string(output));
  }
}

}  // namespace

void check_file(const Request& request) { check(load_file(request.file)); }

void run_kernel(const Request& request) {
  const Call call = set_up_call(request, load_file(request.file), request.random);
  call.kernel.run(call.inputs, call.outputs);
  call.device.wait();
  if (request.output.empty()) show_outputs(call);
  if (request.check) check_outputs(call, stdout);
  if (!request.output.empty()) write_outputs(call, request.output);
}

}  // namespace lanecast::command
