// Anand et al., "Avoiding File System Micromanagement with Range Writes", section 6.4. The tables
// of TPC-B are arrays of records in one file, so a transaction is four small writes and an fsync.
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/random.hpp"
#include "lfs/volume.hpp"
#include "papers/experiments.hpp"
#include "papers/testbed.hpp"

namespace tracklfs::papers {
namespace {

constexpr uint64_t kBankRecordBytes = 100;
constexpr uint64_t kHistoryRecordBytes = 50;
// One branch, its tellers and its accounts.
constexpr std::array<uint64_t, 3> kBankTableRecords{1, 10, 100'000};
// Virtual time has no processor, so this stands for the database's and the kernel's work.
constexpr double kMeanThinkMs = 0.5;
constexpr std::array kOtherThinkMs{0.1, 2.0, 8.0, 32.0};

class RecordBank {
 public:
  explicit RecordBank(Testbed& testbed)
      : testbed_(testbed), file_(testbed.create(lfs::kRootInode, "bank", S_IFREG)) {
    for (const uint64_t records : kBankTableRecords) {
      append(table_bytes(records));
    }
    testbed_.volume().checkpoint(lfs::CheckpointReason::kRequest);
  }

  // Returns the time of its fsync.
  Duration transact(double mean_think_ms) {
    const double think_ms = -mean_think_ms * std::log(1 - random_.fraction());
    testbed_.idle_until(testbed_.now() + from_milliseconds(think_ms));
    uint64_t table = 0;
    for (const uint64_t records : kBankTableRecords) {
      const uint64_t record = table + random_.below(records) * kBankRecordBytes;
      testbed_.read(file_, record, kBankRecordBytes);
      put(record, kBankRecordBytes);
      table += table_bytes(records);
    }
    append(kHistoryRecordBytes);

    const TimePoint began = testbed_.now();
    testbed_.volume().syncer().sync_file(file_);
    const Duration commit = testbed_.now() - began;
    testbed_.keep_up();
    return commit;
  }

 private:
  static uint64_t table_bytes(uint64_t records) {
    return round_up(records * kBankRecordBytes, kBlockBytes);
  }

  // Not zeros, which the journal would leave out.
  void put(uint64_t offset, uint64_t length) {
    std::vector<std::byte> bytes(length);
    random_.fill(bytes);
    testbed_.volume().files().write(file_, offset, bytes);
  }

  void append(uint64_t length) {
    put(size_, length);
    size_ += length;
  }

  Testbed& testbed_;
  const InodeNumber file_;
  uint64_t size_ = 0;
  Random random_{1};
};

struct JournalKind {
  std::string_view name;
  std::string_view model;
  journal::JournalMode mode = journal::JournalMode::kSkip;
  bool is_free = false;
};

struct BankRun {
  double per_second = 0;
  std::vector<Duration> commits;  // sorted

  double commit_ms(size_t percentile) const {
    return to_milliseconds(commits[(commits.size() - 1) * percentile / 100]);
  }
};

BankRun run_bank(Testbed& testbed, RecordBank& bank, double mean_think_ms, uint64_t transactions) {
  BankRun run;
  const TimePoint began = testbed.now();
  while (run.commits.size() < transactions) {
    run.commits.push_back(bank.transact(mean_think_ms));
  }
  run.per_second = ratio(transactions, to_seconds(testbed.now() - began));
  std::ranges::sort(run.commits);
  return run;
}

// By mean think time.
std::map<double, BankRun> run_banks(const JournalKind& journal, uint64_t transactions) {
  Testbed testbed({.model = std::string(journal.model),
                   .size_bytes = 4 * kGiB,
                   .cache_bytes = 128 * kMiB,
                   .journal = journal.mode,
                   .free_journal = journal.is_free});
  RecordBank bank(testbed);
  std::map<double, BankRun> runs;
  runs[kMeanThinkMs] = run_bank(testbed, bank, kMeanThinkMs, transactions);
  for (const double think_ms : kOtherThinkMs) {
    runs[think_ms] = run_bank(testbed, bank, think_ms, transactions / 10);
  }
  return runs;
}

}  // namespace

Findings measure_log_skipping(uint64_t transactions) {
  static constexpr std::array<JournalKind, 4> kJournals{{
      {"sequential", "x300+jitter", journal::JournalMode::kSequential},
      {"skip-model", "x300+jitter"},
      {"range-writes", "x300+jitter+rangewrites"},
      {"free-journal", "x300+jitter", journal::JournalMode::kSequential, true},
  }};
  Findings findings;
  std::vector<Figure> commit_times;
  cli::Plot plot{"Commits of TPC-B on an emulated X300", {"Time (ms)"}, {"Commits this quick (%)"}};
  std::map<std::string_view, std::map<double, BankRun>> runs;
  for (const JournalKind& journal : kJournals) {
    runs[journal.name] = run_banks(journal, transactions);
    const BankRun& run = runs[journal.name][kMeanThinkMs];
    findings.figures.push_back(
        {std::string(journal.name), std::nullopt, run.per_second, "transactions/s"});
    if (journal.is_free) {
      continue;
    }
    for (const size_t percentile : {50, 99}) {
      commit_times.push_back({fmt::format("{}-commit-p{}", journal.name, percentile), std::nullopt,
                              run.commit_ms(percentile), "ms"});
    }
    cli::PlotSeries& line = plot.series.emplace_back(
        cli::PlotSeries{.name = std::string(journal.name), .style = cli::PlotSeries::Style::kLine});
    for (size_t percentile = 0; percentile < 100; ++percentile) {
      line.points.push_back({run.commit_ms(percentile), static_cast<double>(percentile)});
    }
  }
  findings.figures.insert(findings.figures.end(), commit_times.begin(), commit_times.end());
  for (const auto& [think_ms, sequential] : runs["sequential"]) {
    findings.figures.push_back({fmt::format("speed-up-thinking-{:.0f}-us", 1000 * think_ms),
                                {},
                                runs["skip-model"][think_ms].per_second / sequential.per_second,
                                "times"});
  }
  findings.charts.push_back({"commit-times", plot});
  return findings;
}

}  // namespace tracklfs::papers
