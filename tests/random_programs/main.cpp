// Compares random programs between the reference interpreter and each device. They run in worker processes, so
// that a driver that crashes or hangs costs one seed and not the run.

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <map>

#include "trial.h"

namespace lanecast::random_programs {
namespace {

constexpr int kMostJobs = 256;
constexpr unsigned kHangSeconds = 120;
constexpr std::size_t kMessageShown = 900;
/// How much of an error's message must stay the same while its sample shrinks.
constexpr std::size_t kMessageKept = 10;

struct Settings {
  std::int64_t first = 0;
  std::int64_t count = 100;
  int jobs = 1;
  double seconds = 1e9;
  double shrink_seconds = 30;
  std::vector<std::string> devices = {"host", "opencl", "vulkan"};
  std::vector<std::string> targets;
  bool print = false;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

/// In memory that all the processes share.
struct Tally {
  std::atomic<std::int64_t> taken;
  std::atomic<std::int64_t> finished;
  std::atomic<std::int64_t> failed;
  std::atomic<std::int64_t> refused;
  std::atomic<std::int64_t> compared;
  std::atomic<std::int64_t> undecided;
  std::atomic<std::int64_t> seed_of_job[kMostJobs];
};

struct Trial {
  std::string place;
  std::function<Verdict(const Sample&)> run;
};

std::vector<Trial> trials_of(const Settings& settings) {
  std::vector<Trial> trials;
  for (const std::string& target : settings.targets)
    trials.push_back({target, [target](const Sample& sample) { return try_for_target(sample, target); }});
  for (const std::string& selector : settings.devices) {
    const Device device(selector);
    trials.push_back({device.info().id, [device](const Sample& sample) { return try_on_device(sample, device); }});
  }
  return trials;
}

void report(std::int64_t seed, const Sample& sample, const Trial& trial, const Verdict& verdict,
            const Settings& settings) {
  const auto same_fault = [&](const Sample& candidate) {
    alarm(kHangSeconds);
    const Verdict again = trial.run(candidate);
    return again.kind == verdict.kind &&
           (again.kind == Verdict::Kind::Differs || again.message.starts_with(verdict.message.substr(0, kMessageKept)));
  };
  const Sample small =
      verdict.kind == Verdict::Kind::Invalid ? sample : shrink(sample, same_fault, settings.shrink_seconds);
  const Verdict last = trial.run(small);
  const Verdict& shown = last.kind == verdict.kind ? last : verdict;
  fmt::print("seed {} fails on {}{}: {}\n{}\n", seed, trial.place, shown.options,
             shown.message.substr(0, kMessageShown), small.source());
  std::fflush(stdout);
}

void work(const Settings& settings, Tally& tally, int job) {
  const std::vector<Trial> trials = trials_of(settings);
  while (std::chrono::duration<double>(std::chrono::steady_clock::now() - settings.start).count() < settings.seconds) {
    const std::int64_t seed = settings.first + tally.taken++;
    if (seed >= settings.first + settings.count) return;
    tally.seed_of_job[job] = seed;
    const Sample sample = generate_sample(seed);
    if (settings.print) fmt::print("# seed {}\n{}\n", seed, sample.source());
    std::fflush(stdout);
    for (const Trial& trial : trials) {
      alarm(kHangSeconds);
      const Verdict verdict = trial.run(sample);
      tally.compared += verdict.compared;
      tally.undecided += verdict.undecided;
      if (verdict.kind == Verdict::Kind::Refused) ++tally.refused;
      if (verdict.kind <= Verdict::Kind::Refused) continue;
      // The worker's handle stays lost, so every smaller sample and later seed would fail too.
      if (verdict.message.find(" was lost") != std::string::npos) {
        fmt::print("{}{}: {}\n", trial.place, verdict.options, verdict.message);
        std::exit(1);
      }
      ++tally.failed;
      report(seed, sample, trial, verdict, settings);
      break;
    }
    ++tally.finished;
    tally.seed_of_job[job] = -1;
  }
}

int supervise(const Settings& settings) {
  void* shared = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::bad_alloc();
  Tally& tally = *new (shared) Tally{};
  std::map<pid_t, int> jobs;
  const auto launch = [&](int job) {
    std::fflush(stdout);
    tally.seed_of_job[job] = -1;
    const pid_t child = fork();
    if (child == 0) {
      work(settings, tally, job);
      std::exit(0);
    }
    jobs[child] = job;
  };
  for (int job = 0; job < settings.jobs; ++job) launch(job);
  int status = 0;
  for (pid_t child = 0; (child = wait(&status)) > 0;) {
    if (status == 0) continue;
    ++tally.failed;
    const std::int64_t seed = tally.seed_of_job[jobs[child]];
    fmt::print("a worker ended with wait status {}\n", status);
    if (seed < 0) continue;
    fmt::print("seed {} crashed it, hung it or lost its device:\n{}\n", seed, generate_sample(seed).source());
    launch(jobs[child]);
  }
  fmt::print(
      "{} programs, {} failed, {} refused as too much for a driver; {} elements compared; {} outputs undecided\n",
      tally.finished.load(), tally.failed.load(), tally.refused.load(), tally.compared.load(), tally.undecided.load());
  return tally.failed == 0 && tally.compared > 0 ? 0 : 1;
}

}  // namespace
}  // namespace lanecast::random_programs

int main(int argc, char** argv) {
  lanecast::random_programs::Settings settings;
  CLI::App app("Compares random programs between the reference interpreter and each device.");
  app.add_option("--first", settings.first, "The first seed")->check(CLI::NonNegativeNumber);
  app.add_option("--count", settings.count, "How many seeds");
  app.add_option("--jobs", settings.jobs, "Worker processes")
      ->check(CLI::Range(1, lanecast::random_programs::kMostJobs));
  app.add_option("--seconds", settings.seconds, "Start no seed after this long");
  app.add_option("--shrink-seconds", settings.shrink_seconds, "Time to spend on shrinking each failure");
  CLI::Option* devices = app.add_option("--devices", settings.devices, "Selectors");
  app.add_option("--targets", settings.targets, "Interpret the code for these named targets")->excludes(devices);
  app.add_flag("--print", settings.print, "Show each program");
  CLI11_PARSE(app, argc, argv);
  if (!settings.targets.empty()) settings.devices.clear();
  return lanecast::random_programs::supervise(settings);
}
