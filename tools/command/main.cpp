// The flags of the `lanecast` command, and its exit statuses.

#include <CLI/CLI.hpp>
#include <cerrno>
#include <csignal>
#include <new>
#include <system_error>

#include "command/commands.h"
#include "command/values.h"

namespace lanecast::command {
namespace {

constexpr int kFault = 1;
constexpr int kWrongUsage = 2;
constexpr int kDeviceFailure = 3;
constexpr int kBug = 70;

constexpr const char* kExamples = R"(Examples:
  lanecast devices
  lanecast run examples/softmax.lc N=4096 D=1024 --random 0 --check
  lanecast bench examples/matmul.lc M=1024 K=1024 N=1024
  lanecast compile examples/softmax.lc D=1024 --emit opencl

Exit status: 0; 1 for a fault in the program or the data, or a failed --check;
2 for wrong usage; 3 if there is no such device or it fails; 70 for a bug.)";

constexpr const char* kDeviceExamples =
    R"(A selector is an API (vulkan, opencl, host), a type (gpu, discrete, integrated,
virtual, cpu, other, accelerator), API:TYPE, API:INDEX, name=SUBSTRING or
uuid=PREFIX. A comma list is an order of preference.

Examples:
  lanecast devices
  lanecast devices -d opencl:gpu,cpu --json)";

constexpr const char* kRunExamples = R"(Examples:
  lanecast run examples/softmax.lc N=4096 D=1024 --random 0 --check
  lanecast run examples/matmul.lc a=a.npy b=b.npy -d vulkan -o results
  lanecast run examples/histogram.lc N=1000 pixel=random:0:256)";

constexpr const char* kBenchExamples = R"(Examples:
  lanecast bench examples/softmax.lc N=4096 D=1024 --check
  lanecast bench examples/matmul.lc M=1024 K=1024 N=1024 --tune --json)";

constexpr const char* kCompileExamples = R"(Examples:
  lanecast compile examples/softmax.lc D=1024 --emit opencl
  lanecast compile examples/softmax.lc --target h100 --emit spirv --validate -o shaders
  lanecast compile examples/matmul.lc --target portable,cpu --emit bundle -o matmul.lcb)";

constexpr const char* kExplainExamples = R"(Examples:
  lanecast explain examples/softmax.lc N=4096 D=1024
  lanecast explain examples/matmul.lc M=1024 K=1024 N=1024 --target h100 --json)";

class Parser {
 public:
  Parser() {
    app_.footer(kExamples)->require_subcommand(0, 1);
    app_.set_version_flag("--version", fmt::format("lanecast {}", version()));
    add_listings();
    add_run();
    add_bench();
    add_compile();
    add_explain();
  }

  int execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);  // --help or --version
      refuse_usage(error);
    }
    if (action_ == nullptr) {
      tell(app_.help());
      return kWrongUsage;
    }
    set_log_callback([verbose = verbose_](LogLevel level, std::string_view message) {
      const bool warning = level == LogLevel::Warning;
      if (warning || verbose) tell(fmt::format("{}: {}\n", warning ? "warning" : "debug", message));
    });
    action_(request_);
    return 0;
  }

 private:
  [[noreturn]] void refuse_usage(const CLI::ParseError& error) const {
    if (const auto chosen = app_.get_subcommands(); !chosen.empty()) {
      refuse(ErrorKind::Usage, "{}; see 'lanecast {} --help'", error.what(), chosen.front()->get_name());
    }
    const std::vector<std::string> words = app_.remaining();
    if (words.empty()) refuse(ErrorKind::Usage, "{}; see 'lanecast --help'", error.what());
    refuse(ErrorKind::Usage,
           "'{}' is not devices, selftest, targets, check, run, bench, compile or explain; see 'lanecast --help'",
           words.front());
  }

  CLI::App& add(const char* name, const char* description, const char* examples, void (*action)(const Request&)) {
    CLI::App* command = app_.add_subcommand(name, description)->footer(examples);
    command->callback([this, action] { action_ = action; });
    command->add_flag("-v,--verbose", verbose_, "Show what the library logs");
    return *command;
  }

  /// Takes one value each time it is given, so that a binding may follow it.
  static CLI::Option* add_list(CLI::App& command, const char* flag, std::vector<std::string>& values, const char* name,
                               const char* description) {
    return command.add_option(flag, values, description)->allow_extra_args(false)->type_name(name);
  }

  void add_file(CLI::App& command) {
    command.add_option("FILE", request_.file, "Kernels (.lc), kernel IR (.lcir) or a bundle (.lcb)")->required();
  }

  CLI::Option* add_device(CLI::App& command) {
    return command.add_option("-d,--device", request_.device, "The device; see 'lanecast devices --help'")
        ->type_name("SELECTOR");
  }

  void add_common(CLI::App& command) {
    add_file(command);
    command.add_option("BINDING", request_.bindings, "x=data.npy, x=random:LOW:HIGH, alpha=2.5, N=4096 or T=f16");
    add_list(command, "-k,--kernel", request_.kernels, "NAME", "The kernel, if not the file's last");
    command.add_option("--inputs", request_.inputs, "Bind inputs to the arrays of their names")->type_name("FILE.npz");
    add_list(command, "--dynamic", request_.dynamic, "SIZE", "Compile once for every value of this size")
        ->delimiter(',')
        ->transform(canonical_name);
    add_device(command);
    CLI::Option* plain = command.add_flag("--plain", request_.plain, "Use only the plain schedule");
    add_list(command, "--set", request_.knobs, "KNOB=VALUE", "Set a knob that 'bench' lists")->excludes(plain);
  }

  void add_running(CLI::App& command) {
    add_common(command);
    command.add_option("--random", request_.random, "Fill the unbound tensors from this seed")
        ->type_name("SEED")
        ->check([](const std::string& seed) {
          return parse_integer(seed) ? "" : fmt::format("it takes a seed, as in --random 0, not '{}'", seed);
        });
    command.add_flag("--check", request_.check, "Compare the outputs with the reference interpreter's");
  }

  void add_listings() {
    CLI::App& devices = add("devices", "List the devices, best first", kDeviceExamples, list_devices);
    devices.add_flag("--json", request_.json, "Print JSON");
    add_device(devices);
    add_device(add("selftest", "Check a device against the reference interpreter",
                   "Example:\n  lanecast selftest -d vulkan", test_device));
    add("targets", "List the targets that need no device", "Example:\n  lanecast targets", list_targets);
    add_file(add("check", "Look for faults in a file", "Example:\n  lanecast check examples/softmax.lc", check_file));
  }

  void add_run() {
    CLI::App& run = add("run", "Run a kernel", kRunExamples, run_kernel);
    add_running(run);
    run.add_option("-o,--output", request_.output, "Write each output to DIR/NAME.npy")
        ->type_name("DIR")
        ->check([](const std::string& path) {
          if (path == "-")
            return "it names a folder, so it cannot be standard output; for a folder called -, write ./-";
          return path.empty() ? "the folder's name is empty" : "";
        });
  }

  void add_bench() {
    CLI::App& bench =
        add("bench", "Time a kernel, on random inputs where none are bound", kBenchExamples, bench_kernel);
    add_running(bench);
    bench.add_flag("--json", request_.json, "Print JSON");
    bench.add_flag("--copy-rate", request_.copy_rate, "Measure the device's copy rate under --json too");
    CLI::Option* tune = bench.add_flag("--tune", request_.tune, "First search the knobs, and store the winner");
    bench.add_option("--tune-seconds", request_.tune_seconds, "The limit for --tune (30)")->needs(tune);
    add_list(bench, "--sweep", request_.sweeps, "KNOB=V1,V2", "Check and time every combination of these values");
  }

  void add_compile() {
    CLI::App& compile = add("compile", "Generate code; unbound sizes are dynamic", kCompileExamples, compile_kernel);
    add_common(compile);
    add_list(compile, "--target", request_.targets, "NAME", "A target or family of 'lanecast targets'")->delimiter(',');
    compile.add_option("--emit", request_.emit, "What to write")
        ->required()
        ->check(CLI::IsMember({"ir", "opencl", "spirv", "spirv-asm", "plan", "bundle"}));
    compile.add_flag("--validate", request_.validate, "Have clang or SPIRV-Tools check the code");
    compile.add_flag("--lines", request_.lines, "Put the source's line numbers in SPIR-V");
    compile.add_flag("--print-passes", request_.print_passes, "Print the kernel IR after each pass, on standard error");
    compile
        .add_option("-o,--output", request_.output, "A file, a folder for one file a launch, or - for standard output")
        ->type_name("PATH");
  }

  void add_explain() {
    CLI::App& explain =
        add("explain", "Show the launches of a kernel, and their costs", kExplainExamples, explain_kernel);
    add_common(explain);
    add_list(explain, "--target", request_.targets, "NAME", "A target or family of 'lanecast targets'");
    explain.add_flag("--json", request_.json, "Print JSON");
  }

  CLI::App app_{"Compiles tensor expressions to OpenCL C and SPIR-V, and runs them on the best device.", "lanecast"};
  Request request_;
  void (*action_)(const Request&) = nullptr;
  bool verbose_ = false;
};

int report(ErrorKind kind, std::string_view message) {
  std::fflush(stdout);
  const bool located = message.substr(0, message.find('\n')).find(": error: ") != std::string_view::npos;
  const char* lead = kind == ErrorKind::Internal ? "lanecast: internal error: " : "lanecast: error: ";
  tell(fmt::format("{}{}\n", located ? "" : lead, message));
  switch (kind) {
    case ErrorKind::Usage: return kWrongUsage;
    case ErrorKind::Device: return kDeviceFailure;
    case ErrorKind::Internal: return kBug;
    default: return kFault;
  }
}

}  // namespace
}  // namespace lanecast::command

int main(int argc, char** argv) {
  using lanecast::ErrorKind;
  using lanecast::command::report;
  std::signal(SIGXFSZ, SIG_IGN);  // So that a file past its limit is an error, and is cleared away.
  try {
    const int status = lanecast::command::Parser().execute(argc, argv);
    if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the output");
    return status;
  } catch (const lanecast::Error& error) {
    return report(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    return report(ErrorKind::Data, "there is not enough memory");
  } catch (const std::system_error& error) {
    return report(ErrorKind::Data, error.what());
  } catch (const std::exception& error) {
    return report(ErrorKind::Internal, error.what());
  }
}
