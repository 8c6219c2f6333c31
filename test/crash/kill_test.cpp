// Killing the daemon under a real mount.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/random.hpp"
#include "support/effort.hpp"
#include "support/mount_fixture.hpp"

namespace tracklfs::test {
namespace {

// Its steps are numbered. Each writes one version of one slot, and syncs it: in place, or by
// renaming a new file over the old one.
class SyncingWriter {
 public:
  SyncingWriter(std::string stem, size_t slot_bytes, bool renames)
      : stem_(std::move(stem)), slot_bytes_(slot_bytes), renames_(renames) {}

  uint64_t acknowledged() const { return acknowledged_; }

  void write_until_error() {
    while (take_step(acknowledged_)) {
      ++acknowledged_;
    }
  }

  // Only the step that was under way may or may not show, and in place it may show in part.
  void verify() const {
    const uint64_t unsure = acknowledged_;
    for (uint64_t step = unsure - std::min(unsure, kSlots); step < unsure; ++step) {
      const std::string found = read_whole_file(path_of(step));
      const std::string old = version(step);
      const std::string newer = step + kSlots == unsure ? version(unsure) : old;
      ASSERT_EQ(found.size(), slot_bytes_) << path_of(step);
      const size_t unit = renames_ ? slot_bytes_ : kBlockBytes;
      for (size_t at = 0; at < slot_bytes_; at += unit) {
        const std::string part = found.substr(at, unit);
        ASSERT_TRUE(part == old.substr(at, unit) || part == newer.substr(at, unit))
            << path_of(step) << " has lost step " << step << " at byte " << at;
      }
    }
  }

 private:
  static constexpr uint64_t kSlots = 8;

  std::string path_of(uint64_t step) const { return fmt::format("{}.{}", stem_, step % kSlots); }
  std::string version(uint64_t step) const { return seeded_text(step + slot_bytes_, slot_bytes_); }

  bool take_step(uint64_t step) const {
    const std::string path = renames_ ? stem_ + ".new" : path_of(step);
    const std::string bytes = version(step);
    const FileDescriptor file(::open(path.c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, 0644));
    return write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes) &&
           (!renames_ || rename(path.c_str(), path_of(step).c_str()) == 0) &&
           fsync(file.get()) == 0;
  }

  const std::string stem_;
  const size_t slot_bytes_;
  const bool renames_;
  std::atomic<uint64_t> acknowledged_ = 0;
};

class Kill : public MountFixture {
 protected:
  // Each transaction moves money, and is counted. The count is printed once it has committed.
  static std::string transfers(bool write_ahead) {
    std::string script = fmt::format(
        ".output /dev/null\npragma journal_mode = {}; pragma synchronous = extra;\n.output\n",
        write_ahead ? "wal" : "delete");
    for (int count = 0; count < 2000; ++count) {
      script += fmt::format(
          "begin; update account set money = money - 1, note = randomblob(900) where id = {};"
          "update account set money = money + 1 where id = {}; update done set n = n + 1; commit;\n"
          "select n from done;\n",
          count * 7 % 200, count * 13 % 200);
    }
    return script;
  }

  std::string query(const std::string& statements) const {
    return run_checked({"sqlite3", at("bank"), statements});
  }

  void work_and_die(int round, Random& random) {
    Process sqlite({"sqlite3", "-bail", at("bank")}, transfers(round % 2 == 0));
    std::vector<std::jthread> threads;
    threads.reserve(writers.size());
    for (SyncingWriter& writer : writers) {
      threads.emplace_back([&writer] { writer.write_until_error(); });
    }
    while (sqlite.result().output.empty() && !sqlite.ends_within(std::chrono::milliseconds(1))) {
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(random.below(40)));
    daemon().signal(SIGKILL);
    threads.clear();
    const ProcessResult result = sqlite.wait(std::chrono::minutes(1));
    crash();
    ASSERT_NE(result.output, "") << result.errors;
    const std::string lines = "\n" + result.output.substr(0, result.output.size() - 1);
    committed = std::stoull(lines.substr(lines.rfind('\n') + 1));
  }

  void verify() const {
    std::ranges::for_each(writers, &SyncingWriter::verify);
    EXPECT_EQ(query(fmt::format("pragma integrity_check; select sum(money) from account;"
                                "select n - {} in (0, 1) from done",
                                committed)),
              "ok\n0\n1\n");
  }

  std::array<SyncingWriter, 3> writers{
      {{at("small"), 5000, false}, {at("large"), 300'000, false}, {at("replaced"), 20'000, true}}};
  uint64_t committed = 0;
};

TEST_F(Kill, FiftyTimesUnderConcurrentWritersAndSqliteLosesNothingAcknowledged) {
  REQUIRE(installed({"sqlite3"}));
  format("20M");
  mount();
  query(
      "create table done(n); insert into done values (0);"
      "create table account(id integer primary key, money, note);"
      "insert into account select value, 0, randomblob(900) from generate_series(0, 199)");
  Random random(1);
  for (int round = 0; round < static_cast<int>(trials(50)) && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    ASSERT_NO_FATAL_FAILURE(work_and_die(round, random));
    EXPECT_TRUE(fsck_is_clean());
    mount();
    verify();
  }
  for (const SyncingWriter& writer : writers) {
    EXPECT_GT(writer.acknowledged(), trials(8));
    fmt::print("{} synced writes; ", writer.acknowledged());
  }
  fmt::print("{} transactions\n", committed);
}

}  // namespace
}  // namespace tracklfs::test
