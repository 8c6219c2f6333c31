#include "lfsctl/advice.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "lfsctl/monitoring.hpp"

namespace tracklfs::lfsctl {
namespace {

// From here on, the cleaner's work for scattered overwrites climbs steeply.
constexpr double kCrowdedShare = 0.85;
constexpr double kLargeSnapshotShare = 0.25;
constexpr double kManyMissesShare = 0.2;
constexpr uint64_t kCommitsToJudge = 200;
constexpr int64_t kSecondsADay = int64_t{24} * 3600;
constexpr int64_t kScrubOverdueDays = 35;

constexpr uint64_t kBytesToJudge = 16 * kMiB;
constexpr double kGoodBytesMoved = 2;
constexpr double kGoodInefficiency = 2;

void judge_space(const Json& stat, Rows& rows) {
  const uint64_t total = stat.at("total_bytes");
  const double used = 1 - ratio(stat.at("available_bytes").get<uint64_t>(), total);
  if (used < kCrowdedShare) {
    rows.emplace_back("Good",
                      fmt::format("it is {:.0f}% full, which leaves the cleaner room", 100 * used));
    return;
  }
  rows.emplace_back("Advice", fmt::format("it is {:.0f}% full, which makes overwriting slow; "
                                          "delete files, or give it more space",
                                          100 * used));
  if (const uint64_t held = stat.value("snapshot_bytes", uint64_t{0});
      ratio(held, total) > kLargeSnapshotShare) {
    rows.emplace_back("Advice", fmt::format("snapshots hold {}; lfsctl snapshot list shows which "
                                            "to delete",
                                            size_text(held)));
  }
}

void judge_journal(const Json& stat, Rows& rows) {
  const std::string verdict = stat.value("skipping", "");
  const uint64_t commits = stat.at("commits");
  const double missed = ratio(stat.at("missed_revolutions").get<uint64_t>(), commits);
  if (stat.at("journal_mode") == "skip") {
    if (commits >= kCommitsToJudge && missed > kManyMissesShare) {
      rows.emplace_back("Advice",
                        "many commits miss their place and wait a revolution; run "
                        "lfsctl calibrate while the drive is idle");
    } else {
      rows.emplace_back("Good", "commits go where the head is about to be, so fsync is quick");
    }
  } else if (verdict == "no_rotation") {
    rows.emplace_back("Note", "nothing rotates under the journal, so it has no need to skip");
  } else if (verdict == "too_noisy" || verdict == "cannot_judge") {
    rows.emplace_back("Advice",
                      "if this is a hard disk, fsync could be quicker; run lfsctl "
                      "calibrate while it is idle");
  } else if (verdict == "cache_hides_rotation") {
    rows.emplace_back("Note", "a cache answers commits, so skipping would gain nothing");
  }
  if (!stat.at("rpm").is_null() && stat.value("journal_device", Json()).is_null() &&
      stat.at("aligned_share") < 0.5) {
    rows.emplace_back("Advice",
                      "most segments are not whole tracks, so writes take longer; "
                      "lfsctl align learns the tracks");
  }
}

void judge_drives(const Json& stat, Rows& rows) {
  if (stat.at("degraded") == true) {
    rows.emplace_back("Advice", "a member is lacking; lfsctl rebuild restores it");
  } else if (stat.value("read_errors", 0) > 0 || stat.value("repaired_blocks", 0) > 0) {
    rows.emplace_back("Advice", "a drive has had errors; see lfsctl health, and its SMART data");
  } else if (stat.contains("read_errors")) {
    rows.emplace_back("Good", "no drive has had a read error");
  }
  if (stat.at("members").empty() && stat.value("metadata_copies", 1) == 1) {
    rows.emplace_back("Advice",
                      "one bad sector could cost many files; lfsctl upgrade adds a "
                      "second copy of metadata");
  }
}

void judge_scrubs(const Json& stat, Rows& rows) {
  if (!stat.contains("last_scrub")) {
    return;  // an older daemon
  }
  const std::optional<int64_t> age = seconds_since_scrub(stat);
  if (stat.at("scrubbing") == true) {
    rows.emplace_back("Note", "a scrub is running");
  } else if (!stat.at("unfinished_scrub").is_null()) {
    rows.emplace_back("Advice", "a scrub was interrupted; lfsctl scrub resumes it");
  } else if (age && stat["last_scrub"].at("findings") != 0) {
    rows.emplace_back("Advice", "the last scrub found damage; lfsctl scrub names what is left");
  } else if (!age || *age > kScrubOverdueDays * kSecondsADay) {
    rows.emplace_back("Advice",
                      fmt::format("{}; run lfsctl scrub, or enable tracklfs-scrub@.timer",
                                  age ? fmt::format("no scrub for {} days", *age / kSecondsADay)
                                      : "it has never been scrubbed"));
  } else {
    rows.emplace_back("Good", "a recent scrub found no damage");
  }
}

Row explain_overhead(const Json& cost) {
  const auto bytes = [&](const char* key) { return cost.at(key).get<uint64_t>(); };
  const uint64_t cleaning = bytes("cleaner_read_bytes") + bytes("cleaner_written_bytes");
  const uint64_t commits = bytes("journal_bytes") + bytes("padding_bytes");
  if (cleaning >= std::max(commits, bytes("metadata_bytes"))) {
    return {"Advice", "cleaning is the largest overhead; more free space makes it cheaper"};
  }
  if (commits >= bytes("metadata_bytes")) {
    return {"Note",
            "small fsyncs are the largest overhead; they are written twice so as to be quick"};
  }
  return {"Note",
          "metadata is the largest overhead, as with many small files; a larger cache= "
          "lets it be written less often"};
}

}  // namespace

Rows stat_advice(const Json& stat) {
  Rows rows;
  for (const auto judge : {judge_space, judge_journal, judge_drives, judge_scrubs}) {
    judge(stat, rows);
  }
  std::ranges::stable_partition(rows, [](const Row& row) { return row.first != "Advice"; });
  return rows;
}

Rows cost_advice(const Json& cost) {
  if (cost.at("user_bytes") < kBytesToJudge) {
    return {{"Note", "too little has been written to judge the cost"}};
  }
  // Not the write cost, which knows nothing of files that their inodes hold.
  const auto bytes = [&](const char* key) { return cost.at(key).get<uint64_t>(); };
  const double moved =
      ratio(bytes("device_written_bytes") + bytes("cleaner_read_bytes"), bytes("user_bytes"));
  const bool is_good = moved <= kGoodBytesMoved;
  Rows rows{
      {is_good ? "Good" : "Note",
       fmt::format("the disk moves {:.1f} bytes for each that programs write; up to {:.0f} is "
                   "good",
                   moved, kGoodBytesMoved)}};
  if (!is_good) {
    rows.push_back(explain_overhead(cost));
  }
  if (const double inefficiency = cost.at("transfer_inefficiency");
      inefficiency > kGoodInefficiency) {
    rows.emplace_back("Advice",
                      "transfers spend most of their time on seeks and rotation; if "
                      "lfsctl stat shows few aligned segments, run lfsctl align");
  } else if (inefficiency > 0) {
    rows.emplace_back("Good", "transfers run at over half the media rate");
  }
  return rows;
}

}  // namespace tracklfs::lfsctl
