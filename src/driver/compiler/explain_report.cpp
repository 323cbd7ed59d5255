#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "lanecast/explain.h"
#include "support/wording.h"

namespace lanecast {
namespace {

/// Three digits, under the largest of `units` that it reaches.
std::string in_units(double value, double step, std::initializer_list<std::string_view> units) {
  const std::string_view* unit = units.begin();
  for (; value >= 999.5 && unit + 1 != units.end(); ++unit) value /= step;
  return fmt::format("{:.3g}{}", value, *unit);
}

std::string in_bytes(std::int64_t bytes) {
  return in_units(static_cast<double>(bytes), 1000, {" B", " kB", " MB", " GB", " TB", " PB", " EB"});
}

std::string in_time(double seconds) { return in_units(seconds * 1e6, 1000, {" µs", " ms", " s"}); }

std::string launch_text(const Explanation::Launch& launch) {
  std::vector<std::string> stores;
  for (const Explanation::Stored& stored : launch.stores) {
    stores.push_back(fmt::format("{}: {}[{}] ({}{})", stored.name, name_of(stored.type), fmt::join(stored.shape, ", "),
                                 stored.is_output ? "output, " : "", in_bytes(stored.bytes)));
  }
  std::string text = fmt::format("\n{}: {}, about {}\n", launch.name, launch.kind, in_time(launch.seconds));
  const auto add_line = [&](std::string_view label, const std::string& line) {
    text += fmt::format("  {:<10}{}\n", label, line);
  };
  if (!launch.statements.empty()) add_line("computes", fmt::format("{}", fmt::join(launch.statements, ", ")));
  add_line("stores", fmt::format("{}", fmt::join(stores, ", ")));
  add_line("runs", fmt::format("{} of {}{}", counted(launch.workgroups, "workgroup"), counted(launch.threads, "thread"),
                               launch.slabs > 1 ? fmt::format(", for each of {} slabs", launch.slabs) : ""));
  if (launch.steps > 1)
    add_line("repeats", fmt::format("{}{} times", launch.may_stop_early ? "at most " : "", launch.steps));
  add_line("work", fmt::format("{}, {} operations", in_bytes(launch.bytes),
                               in_units(static_cast<double>(launch.operations), 1000,
                                        {"", " k", " M", " G", " T", " P", " E"})));
  if (const std::optional<int> passes = launch.matrix_passes) {
    const std::string use = *passes == 0   ? "no matrix units"
                            : *passes == 1 ? "matrix units"
                                           : fmt::format("matrix units, in {} passes", *passes);
    add_line("uses", launch.note.empty() ? use : use + ": " + launch.note);
  }
  return text;
}

}  // namespace

std::string to_string(const Explanation& explanation) {
  std::string text =
      fmt::format("{} on {}: {} launch{}, about {}, {} of scratch\n", explanation.kernel, explanation.target,
                  explanation.launches.size(), explanation.launches.size() == 1 ? "" : "es",
                  in_time(explanation.seconds), in_bytes(explanation.scratch_bytes));
  for (const auto& [name, value] : explanation.sizes)
    text += fmt::format("{} is dynamic, and taken as {}\n", name, value);
  for (const Explanation::Launch& launch : explanation.launches) text += launch_text(launch);
  return text;
}

std::string to_json(const Explanation& explanation) {
  using Json = nlohmann::ordered_json;
  Json launches = Json::array();
  for (const Explanation::Launch& launch : explanation.launches) {
    Json stores = Json::array();
    for (const Explanation::Stored& stored : launch.stores) {
      stores.push_back({{"name", stored.name},
                        {"type", name_of(stored.type)},
                        {"shape", stored.shape},
                        {"bytes", stored.bytes},
                        {"output", stored.is_output}});
    }
    launches.push_back({{"name", launch.name},
                        {"kind", launch.kind},
                        {"statements", launch.statements},
                        {"stores", stores},
                        {"workgroups", launch.workgroups},
                        {"threads", launch.threads},
                        {"slabs", launch.slabs},
                        {"steps", launch.steps},
                        {"may_stop_early", launch.may_stop_early},
                        {"bytes", launch.bytes},
                        {"operations", launch.operations},
                        {"seconds", launch.seconds},
                        {"matrix_passes", launch.matrix_passes ? Json(*launch.matrix_passes) : Json()},
                        {"note", launch.note}});
  }
  return Json{{"kernel", explanation.kernel},   {"target", explanation.target},
              {"sizes", explanation.sizes},     {"scratch_bytes", explanation.scratch_bytes},
              {"seconds", explanation.seconds}, {"launches", launches}}
      .dump(2);
}

}  // namespace lanecast
