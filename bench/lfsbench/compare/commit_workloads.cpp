// Workloads that wait for fsync.
#include <filesystem>
#include <future>

#include "base/random.hpp"
#include "lfsbench/compare/bench_file.hpp"
#include "lfsbench/compare/raw_limits.hpp"
#include "lfsbench/compare/workloads.hpp"
#include "lfsbench/tpcb.hpp"

namespace tracklfs::bench {
namespace {

constexpr Duration kMaxThought = std::chrono::milliseconds(20);

Score append_durably(const Trial& trial, Duration longest_pause) {
  AppendedLog log(trial.at("log"), trial.drive().size_bytes() / 4);
  return repeat_operation(trial.settings().time, longest_pause,
                          [&](uint64_t) { log.append_durably(); });
}

Score append_with_thought(const Trial& trial) {
  Score score = append_durably(trial, kMaxThought);
  score.value = score.latencies.milliseconds_at(0.5);
  return score;
}

Score deliver_mail(const Trial& trial) {
  const uint64_t max_messages = trial.drive().size_bytes() / (32 * kKiB);
  std::filesystem::create_directory(trial.at("tmp"));
  std::filesystem::create_directory(trial.at("new"));
  const BenchFile inbox(trial.at("new"), O_RDONLY | O_DIRECTORY);
  return repeat_operation(trial.settings().time, {}, [&](uint64_t number) {
    const std::string name = std::to_string(number % max_messages);
    {
      const BenchFile message(trial.at("tmp/" + name));
      message.write(0, kBlockBytes);
      message.sync();
    }
    std::filesystem::rename(trial.at("tmp/" + name), trial.at("new/" + name));
    inbox.sync();
  });
}

Score score_tpcb(const Trial& trial, bool write_ahead_log) {
  const TpcbResult result =
      run_tpcb(trial.root(), {.write_ahead_log = write_ahead_log, .time = trial.settings().time});
  return {result.per_second(), result.latencies};
}

// Fills the volume to 85% as df counts, then overwrites twice as much as is left free, so that a
// log has to clean. Returns the file's size.
uint64_t age_volume(const Trial& trial, const BenchFile& bulk) {
  constexpr uint64_t kPieceBytes = 128 * kKiB;
  const std::filesystem::space_info space = std::filesystem::space(trial.root());
  const uint64_t left_free = (space.capacity - space.free + space.available) * 15 / 100;
  const uint64_t size = round_down(space.available - left_free, kPieceBytes);
  bulk.write(0, size);
  bulk.sync_data();
  Random random(2);
  for (uint64_t piece = 1; piece <= 2 * left_free / kPieceBytes; ++piece) {
    bulk.write(round_down(random.below(size), kPieceBytes), kPieceBytes);
    if (piece % 128 == 0) {
      bulk.sync_data();
    }
  }
  bulk.sync_data();
  return size;
}

Score append_while_overwriting(const Trial& trial) {
  constexpr uint64_t kBlocksForEachSync = 2048;
  const BenchFile bulk(trial.at("bulk"));
  const uint64_t size = age_volume(trial, bulk);
  const Stopwatch stopwatch;
  const auto overwrite = [&] {
    Random random(3);
    for (uint64_t count = 1; stopwatch.within(trial.settings().time); ++count) {
      bulk.write(round_down(random.below(size), kBlockBytes), kBlockBytes);
      if (count % kBlocksForEachSync == 0) {
        bulk.sync_data();
      }
    }
  };
  std::future<void> overwriter = std::async(std::launch::async, overwrite);
  Score score = append_durably(trial, kMaxThought);
  overwriter.get();
  score.value = score.latencies.milliseconds_at(0.99);
  return score;
}

}  // namespace

std::vector<CompareWorkload> commit_workloads() {
  return {
      {"append", "4 KiB appends, each with fdatasync", "commits/s",
       [](Trial& trial) { return append_durably(trial, {}); },
       [](device::BlockDevice& device, const CompareSettings& settings) {
         return raw_commits(device, settings.time);
       }},
      {"think", "the median append after thinking for 0 to 20 ms", "ms", append_with_thought},
      {"mail", "write, fsync, rename, fsync the directory", "messages/s", deliver_mail},
      {"tpcb-wal", "TPC-B on SQLite with its write-ahead log", "transactions/s",
       [](Trial& trial) { return score_tpcb(trial, true); }},
      {"tpcb-rollback", "TPC-B on SQLite with a rollback journal", "transactions/s",
       [](Trial& trial) { return score_tpcb(trial, false); }},
      {"aged", "p99 of appends during heavy overwriting, aged and 85% full", "ms",
       append_while_overwriting},
  };
}

}  // namespace tracklfs::bench
