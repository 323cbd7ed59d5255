#include "runtime/store/store.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iterator>

#include "common/environment.h"

namespace lanecast::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kBound = 200'000;

std::string key_of(int entry) { return "key " + std::to_string(entry); }
std::string value_of(int entry) { return std::string(5000, static_cast<char>(entry)) + key_of(entry); }

class Stores : public testing::Test {
 protected:
  Store open() const { return {file_, kBound}; }

  void fill(int first, int end) const {
    Store store = open();
    for (int entry = first; entry < end; ++entry) store.put(key_of(entry), value_of(entry));
  }

  /// Fails the test for a wrong value.
  int hits(int first, int end) const {
    Store store = open();
    int count = 0;
    for (int entry = first; entry < end; ++entry) {
      const std::optional<std::string> value = store.get(key_of(entry));
      EXPECT_TRUE(!value || *value == value_of(entry));
      count += value ? 1 : 0;
    }
    return count;
  }

  template <typename Action>
  static pid_t in_child(Action action) {
    const pid_t child = fork();
    if (child != 0) return child;
    action();
    _exit(HasFailure() ? 1 : 0);
  }

  static int status_of(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
  }

  ScratchFolder folder_;
  fs::path file_ = folder_.path() / "new folder" / "store.sqlite";
};

TEST_F(Stores, DigestsKeepTheirValuesAndTheirPartsApart) {
  EXPECT_EQ(digest({"a", "bc"}), "a53e1eaf0f0ad33aebb4c8a56e875744");
  EXPECT_NE(digest({"a", "bc"}), digest({"ab", "c"}));
}

TEST_F(Stores, TheOldestEntriesGoAtTheBound) {
  fill(0, 120);
  EXPECT_EQ(hits(0, 70), 0);
  EXPECT_EQ(hits(100, 120), 20);
  EXPECT_LT(fs::file_size(file_), kBound * 1.1);
  EXPECT_FALSE(open().put("huge", std::string(kBound, 'x')));
}

TEST_F(Stores, ACutOrGarbledFileGivesMissesAndWorksAgain) {
  fill(0, 6);
  std::ifstream stream(file_, std::ios::binary);
  const std::string whole{std::istreambuf_iterator<char>(stream), {}};
  for (std::size_t place = 0; place < whole.size(); place += place < 120 ? 1 : 1021) {
    std::string garbled = whole;
    garbled[place] ^= 0x55;
    for (const std::string& damaged : {whole.substr(0, place), garbled}) {
      std::ofstream(file_, std::ios::binary) << damaged;
      hits(0, 6);
      fill(0, 2);
      EXPECT_EQ(hits(0, 2), 2) << damaged.size() << " bytes, damaged at " << place;
    }
  }
}

TEST_F(Stores, AReadOnlyCacheStillGivesHits) {
  fill(0, 3);
  for (const fs::path& folder : {folder_.path(), file_.parent_path()}) {
    fs::permissions(folder, fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
  }
  fs::permissions(file_, fs::perms::owner_read | fs::perms::group_read | fs::perms::others_read);
  const pid_t child = in_child([&] {
    // Permissions do not bind root.
    constexpr uid_t kNobody = 65534;
    ASSERT_TRUE(getuid() != 0 || setuid(kNobody) == 0);
    fill(3, 5);
    EXPECT_EQ(hits(0, 5), 3);
  });
  EXPECT_EQ(status_of(child), 0);
}

TEST_F(Stores, AFullDiskLosesOnlyNewEntries) {
  fill(0, 3);
  const pid_t child = in_child([&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit = {fs::file_size(file_), fs::file_size(file_)};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
    fill(3, 9);
    EXPECT_EQ(hits(0, 9), 3);
  });
  EXPECT_EQ(status_of(child), 0);
}

TEST_F(Stores, ProcessesShareOneAndMayBeKilledInMidWrite) {
  std::vector<pid_t> writers;
  for (int i = 0; i < 4; ++i) writers.push_back(in_child([&] { fill(i * 5, i * 5 + 5); }));
  for (const pid_t writer : writers) EXPECT_EQ(status_of(writer), 0);
  EXPECT_EQ(hits(0, 20), 20);

  for (int round = 0; round < 10; ++round) {
    const pid_t writer = in_child([&] {
      while (true) fill(0, 20);
    });
    // The journal exists only during a write.
    usleep(2000);
    while (!fs::exists(file_.string() + "-journal")) usleep(50);
    kill(writer, SIGKILL);
    status_of(writer);
    EXPECT_EQ(hits(0, 20), 20);
  }
}

TEST_F(Stores, TuningResultsOfVersionOneStayReadableAndAreNeverDeleted) {
  const fs::path file = folder_.path() / "tuning-v1.sqlite";
  fs::copy_file(LANECAST_SOURCE_DIR "/tests/runtime/samples/tuning-v1.sqlite", file);
  EXPECT_EQ(Store::tuning_results()->get("a kernel"), "its parameters");
  EXPECT_EQ(Store::kernel_cache()->get("a kernel"), std::nullopt);

  std::fstream(file, std::ios::in | std::ios::out) << "garbled";
  EXPECT_TRUE(Store::tuning_results()->put("another", "result"));
  int set_aside = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_.path())) {
    set_aside += entry.path().extension().string().starts_with(".damaged") ? 1 : 0;
  }
  EXPECT_EQ(set_aside, 1);
}

}  // namespace
}  // namespace lanecast::runtime
