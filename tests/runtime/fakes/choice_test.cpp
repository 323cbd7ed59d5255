// Which device and queue are chosen.

#include <fstream>

#include "runtime/fakes/fixture.h"
#include "runtime/kernels/affine.h"

namespace lanecast::runtime {
namespace {

using enum DeviceType;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr QueueFamily kTransfer = {2, false, false, true};
constexpr QueueFamily kUniversal = {16, true, true, true};
constexpr QueueFamily kCompute = {8, false, true, true};

std::vector<std::string> ranking() {
  std::vector<std::string> labels;
  for (const DeviceRecord& device : survey_devices().devices) {
    labels.push_back(device.api == Api::Host ? "host" : device.id() + " " + device.name);
  }
  return labels;
}

std::string chosen(std::string_view selector, const Scorer& scorer = {}) {
  const DeviceRecord device = choose_device(selector, scorer).device;
  EXPECT_EQ(device.label(), choose_device(survey_devices(), selector, scorer).device.label());
  return device.name;
}

using Ranking = WithFakeDrivers;

TEST_F(Ranking, FollowsTypeAndNotOrderOrMemory) {
  machine_.vulkan = {{"a", Other}, {"b", Cpu}, {"c", Virtual}, {"d", Integrated}, {"e", Discrete}};
  std::next(machine_.vulkan.begin(), 3)->memory_bytes = std::int64_t{64} << 30;
  EXPECT_THAT(ranking(), ElementsAre("vulkan:0 e", "vulkan:1 d", "vulkan:2 c", "vulkan:3 b", "vulkan:4 a", "host"));
  EXPECT_EQ(chosen(""), "e");
  EXPECT_EQ(choose_device("").reason, "discrete ranks above integrated");
  EXPECT_THAT(warnings_, testing::IsEmpty());
}

TEST_F(Ranking, GivesEqualCardsTheSameIndexUnderBothApis) {
  // OpenCL lists them the other way round, and has only their UUIDs.
  machine_.vulkan = {{"right", Discrete, 1, 9}, {"left", Discrete, 2, 3}};
  machine_.opencl = {{"z left", Discrete, 2}, {"a right", Discrete, 1}};
  EXPECT_THAT(ranking(), ElementsAre("opencl:0 z left", "vulkan:0 left", "opencl:1 a right", "vulkan:1 right", "host"));
  EXPECT_EQ(chosen("opencl:0"), "z left");
  const Survey survey = survey_devices();
  EXPECT_EQ(survey.devices[0].card, survey.devices[1].card);
  EXPECT_NE(survey.devices[1].card, survey.devices[2].card);
  EXPECT_EQ(survey.devices[0].pci, "0000:03:00.0");
}

TEST_F(Ranking, PrefersTheApiThatCanDoMoreWithACard) {
  machine_.vulkan = {{.name = "V", .pci_bus = 1, .has_subgroups = true}};
  machine_.opencl = {{.name = "CL", .pci_bus = 1}};
  EXPECT_THAT(ranking(), ElementsAre("vulkan:0 V", "opencl:0 CL", "host"));
  EXPECT_EQ(choose_device("").reason, "vulkan offers subgroups on this GPU, and opencl does not");
  EXPECT_EQ(choose_device("").device.target.subgroup_size, 32);
}

TEST_F(Ranking, LeavesOutAnOpenClDeviceWithoutInfinities) {
  machine_.opencl = {{.name = "embedded", .has_infinities = false}};
  EXPECT_EQ(survey_devices().devices.back().left_out, "its floats have no infinities or NaN");
}

TEST_F(Ranking, PutsACardsSecondDriverAfterTheOtherCards) {
  machine_.vulkan = {{"A", Discrete, 1, 3, "y"}, {"A", Discrete, 2, 3, "x"}, {"B", Discrete, 3, 4}};
  machine_.opencl = {{"B", Discrete, 0, 4}, {"A", Discrete, 0, 3}};
  EXPECT_THAT(ranking(), ElementsAre("opencl:0 A", "vulkan:0 A", "opencl:1 B", "vulkan:1 B", "vulkan:2 A", "host"));
  const Survey survey = survey_devices();
  EXPECT_THAT(survey.devices[1].driver, testing::EndsWith("x"));
  EXPECT_EQ(survey.devices[0].card, survey.devices[4].card);
}

TEST_F(Ranking, TakesAnOpenClTypeFromVulkanOrElseFromUnifiedMemory) {
  machine_.vulkan = {{"shared", Virtual, 0, 1}, {"software", Cpu}};
  machine_.opencl = {{"processor", Cpu}, {"shared", Discrete, 0, 1}, {"unified", Integrated}, {"card", Discrete}};
  EXPECT_THAT(ranking(), ElementsAre("opencl:0 card", "opencl:1 unified", "vulkan:0 shared", "opencl:2 shared",
                                     "opencl:3 processor", "vulkan:1 software", "host"));
  EXPECT_EQ(chosen("opencl:virtual"), "shared");
}

TEST_F(Ranking, ChoosesAnAcceleratorOnlyWhenAsked) {
  machine_.opencl = {{"fpga", Accelerator}, {"processor", Cpu}};
  const Scorer loves_accelerators = [](const DeviceRecord& device) { return device.type == Accelerator ? 1.0 : 0.0; };
  for (const char* expected : {"processor", "reference interpreter"}) {
    EXPECT_EQ(chosen(""), expected);
    EXPECT_EQ(chosen("", loves_accelerators), expected);
    for (const char* selector : {"accelerator", "opencl:accelerator", "name=fpga"}) EXPECT_EQ(chosen(selector), "fpga");
    machine_.opencl.resize(1);
  }
  EXPECT_EQ(chosen("opencl"), "fpga");
  ASSERT_FALSE(warnings_.empty());
  EXPECT_THAT(warnings_[0], has_all("pocl-opencl-icd", "mesa-vulkan-drivers"));
}

TEST_F(Ranking, PassesOverEmptyAndFailingPlatforms) {
  machine_.opencl = {{"good"}};
  EXPECT_EQ(chosen(""), "good");
  EXPECT_THAT(survey_devices().notes,
              ElementsAre("Vulkan: no driver offers a device", "OpenCL: Empty: it has no devices",
                          "OpenCL: Failing: clGetDeviceIDs gave CL_OUT_OF_HOST_MEMORY"));
}

class Selectors : public WithFakeDrivers {
 protected:
  Selectors() {
    machine_.vulkan = {{"Big Card", Discrete, 0xab, 1}, {"Small Chip", Integrated, 0xcd, 2}};
    machine_.opencl = {{"Big Card CL", Discrete, 0xab, 1}, {"Processor", Cpu}};
  }
};

TEST_F(Selectors, TakeEveryFormInAnyCase) {
  const std::pair<const char*, const char*> cases[] = {{"VULKAN", "Big Card"},
                                                       {"OpenCL", "Big Card CL"},
                                                       {"host", "reference interpreter"},
                                                       {"gpu", "Big Card CL"},
                                                       {"Integrated", "Small Chip"},
                                                       {"opencl:CPU", "Processor"},
                                                       {"opencl:gpu", "Big Card CL"},
                                                       {"vulkan:1", "Small Chip"},
                                                       {"NAME=l cHip", "Small Chip"},
                                                       {"uuid=CDCD", "Small Chip"},
                                                       {"uuid=GPU-cdcdcdcd-cd", "Small Chip"},
                                                       {"virtual, vulkan:7 , cpu,gpu", "Processor"},
                                                       {"opencl:integrated,integrated", "Small Chip"}};
  for (const auto& [selector, name] : cases) EXPECT_EQ(chosen(selector), name) << selector;
}

TEST_F(Selectors, NeverFallBack) {
  for (const char* selector : {"virtual", "vulkan:2", "name=nothing", "uuid=00", "vulkan:cpu,other"}) {
    EXPECT_THAT(error_of(ErrorKind::Device, [&] { choose_device(selector); }),
                has_all(selector, "vulkan:1", "Processor", "host"));
  }
  for (const char* selector :
       {"cuda", "vulkan:", "vulkan:-1", "gpu:0", "name=", "cpu,", "vulkan:99999999999", "id=1"}) {
    EXPECT_THAT(error_of(ErrorKind::Usage, [&] { choose_device(selector); }), has_all(selector, "API:INDEX"));
  }
}

TEST_F(Selectors, TheArgumentBeatsTheVariableWhichBeatsTheRanking) {
  const ScopedVariable variable("LANECAST_DEVICE", "cpu");
  EXPECT_EQ(chosen(""), "Processor");
  EXPECT_EQ(chosen("integrated"), "Small Chip");
  const ScopedVariable misspelt("LANECAST_DEVICE", "cpus");
  EXPECT_THAT(error_of(ErrorKind::Usage, [] { choose_device(""); }), HasSubstr("LANECAST_DEVICE 'cpus'"));
}

TEST_F(Selectors, AScoringFunctionRanksWhatTheyMatch) {
  const Scorer short_names = [](const DeviceRecord& device) -> std::optional<double> {
    if (device.name == "Big Card") return std::nullopt;
    return -static_cast<double>(device.name.size());
  };
  EXPECT_EQ(chosen("", short_names), "Processor");
  EXPECT_EQ(chosen("gpu", short_names), "Small Chip");
  EXPECT_EQ(chosen("", [](const DeviceRecord&) { return 1.0; }), "Big Card CL");
  EXPECT_THAT(error_of(ErrorKind::Device, [&] { choose_device("vulkan:0", short_names); }), HasSubstr("scoring"));
}

TEST_F(Selectors, OneApiDoesNotStartTheOther) {
  choose_device("host");
  choose_device("opencl:0");
  EXPECT_EQ(machine_.vulkan_listings, 0);
  machine_.opencl_listings = 0;
  choose_device("vulkan:1");
  EXPECT_EQ(machine_.opencl_listings, 0);
}

class Queues : public WithFakeDrivers {
 protected:
  FakeDevice& open(const std::vector<QueueFamily>& families, bool has_global_priority = false) {
    machine_.vulkan = {{.name = "card", .families = families, .has_global_priority = has_global_priority}};
    EXPECT_EQ(downloaded(*uploaded(*Device::open(choose_device("vulkan").device), {7})), Words{7});
    return machine_.vulkan.front();
  }
};

TEST_F(Queues, TheFirstComputeOnlyFamilyIsUsedAlone) {
  const std::pair<std::vector<QueueFamily>, int> cases[] = {
      {{kTransfer, kUniversal, kCompute}, 2}, {{kUniversal}, 0}, {{kTransfer, kUniversal, kUniversal}, 1}};
  for (const auto& [families, family] : cases) {
    const FakeDevice& device = open(families);
    const int queues = std::min(families[family].queues, 2);
    EXPECT_THAT(device.requested_queues, ElementsAre(QueueRequest{family, queues, 1.0F, false}));
    EXPECT_THAT(device.fetched_queues, testing::AllOf(testing::SizeIs(queues), testing::Each(testing::Key(family))));
    EXPECT_THAT(device.pool_families, ElementsAre(family));
  }
}

TEST_F(Queues, ADeviceWithoutComputeIsLeftOut) {
  machine_.vulkan = {{.name = "display", .families = {kTransfer, {1, true, false, true}}}, {"software", Cpu}};
  EXPECT_THAT(ranking(), ElementsAre("vulkan:0 software", "host", "vulkan display"));
  EXPECT_THAT(error_of(ErrorKind::Device, [] { choose_device("discrete"); }), HasSubstr("it has no compute queue"));
}

TEST_F(Queues, PrioritiesReachTheDriver) {
  const ScopedVariable priority("LANECAST_VK_QUEUE_PRIORITY", "0.25");
  EXPECT_THAT(open({kUniversal}, true).requested_queues, ElementsAre(QueueRequest{0, 2, 0.25F, false}));
  const ScopedVariable global("LANECAST_VK_GLOBAL_PRIORITY", "low");
  EXPECT_THAT(open({kUniversal}, true).requested_queues, ElementsAre(QueueRequest{0, 2, 0.25F, true}));
  EXPECT_THAT(open({kUniversal}, false).requested_queues, ElementsAre(QueueRequest{0, 2, 0.25F, false}));
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("LANECAST_VK_GLOBAL_PRIORITY has no effect")));
}

TEST_F(Queues, ABadPriorityIsAnError) {
  for (const char* name : {"LANECAST_VK_QUEUE_PRIORITY", "LANECAST_VK_GLOBAL_PRIORITY"}) {
    for (const char* value : {"1.5", "-0.1", "nan", "0,5", "high"}) {
      const ScopedVariable variable(name, value);
      EXPECT_THAT(error_of(ErrorKind::Usage, [&] { open({kUniversal}); }), has_all(name, value));
    }
  }
}

/// Loaders start once, so each of these runs in a fresh process.
class BareMachine : public WithFakeDrivers {
 protected:
  BareMachine() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  [[noreturn]] void print_notes() {
    for (const std::string& note : survey_devices().notes) std::fprintf(stderr, "%s; ", note.c_str());
    const bool fell_to_host = choose_device("").device.api == Api::Host && warnings_.size() == 1;
    std::filesystem::remove_all(cache_.path());
    std::exit(fell_to_host ? 0 : 1);
  }
};

TEST_F(BareMachine, HasNoDriver) {
  const ScopedVariable vulkan("VK_DRIVER_FILES", (cache_.path() / "none.json").c_str());
  const ScopedVariable opencl("OCL_ICD_VENDORS", cache_.path().c_str());
  EXPECT_EXIT(print_notes(), testing::ExitedWithCode(0), "Vulkan: no driver.*OpenCL: no driver");
}

TEST_F(BareMachine, HasNoLoader) {
  // The search for a library ends at an empty file of its name.
  for (const char* name : {"libOpenCL.so.1", "libvulkan.so.1", "libvulkan.so"}) std::ofstream(cache_.path() / name);
  const ScopedVariable path("LD_LIBRARY_PATH", cache_.path().c_str());
  EXPECT_EXIT(print_notes(), testing::ExitedWithCode(0), "Vulkan: no loader.*OpenCL: no loader");
}

}  // namespace
}  // namespace lanecast::runtime
