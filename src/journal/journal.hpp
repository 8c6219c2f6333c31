// The write-ahead region. A commit is one write, placed where the head is about to be.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "base/progress.hpp"
#include "device/block_device.hpp"

namespace tracklfs::journal {

enum class JournalMode { kSkip, kSequential };

inline constexpr size_t kMaxSatellites = 16;

// Where commits may lie.
struct JournalRegion {
  Extent extent;                  // holds the commits and the skip model
  uint64_t write_unit_bytes = 0;  // the physical sector: commits align to it
  uint64_t identity = 0;          // the volume's random identity
  // Small regions elsewhere on the drive, for when other work has taken the head there. They are
  // in address order, and each is several whole blocks.
  std::vector<Extent> satellites;
};

// A point between two commits. A checkpoint keeps the one where replay begins.
struct JournalPosition {
  uint64_t nonce = 0;  // drawn at each mount
  uint64_t next_sequence = 0;
  uint32_t previous_checksum = 0;
};

struct RecoveredCommit {
  uint64_t sequence = 0;
  Extent extent;
  std::vector<std::byte> payload;
};

struct UnreadableExtent {
  size_t mirror = 0;
  Extent extent;
};

struct JournalScan {
  std::vector<RecoveredCommit> commits;  // the unbroken chain from the given position
  // Valid commits beyond a missing one. Any at all means damage, not the end of the journal.
  uint64_t stranded_commits = 0;
  uint64_t unreadable_sectors = 0;  // on every mirror, so that they may hide a commit
  // A power cut can leave the commit that it tore unreadable. This says that there is more.
  bool too_much_unreadable = false;
  std::vector<UnreadableExtent> unreadable;  // but for mirrors that are missing
};

// The time of a 4 KiB commit that begins `skip_bytes` past the end of the one just finished.
struct SkipCurvePoint {
  uint64_t skip_bytes = 0;
  Duration service_time{};
};

enum class Verdict {
  kSkippingPays,
  kNoRotation,          // commits are quicker than any platter
  kCacheHidesRotation,  // they take the same time whenever they are issued
  kNoBetterPlace,       // the drive rotates, but trial commits gained too little
  kTooNoisy,            // other work disturbed the timings
  kCannotJudge,         // they are steady, but say nothing of a drive
};

// What timing the region showed.
struct Calibration {
  bool skipping_pays = false;
  Duration revolution{};  // zero where nothing rotates
  Duration sequential_commit{};
  Duration skipped_commit{};
  std::vector<SkipCurvePoint> curve;  // the model's, over one track; empty unless skipping pays
  Verdict verdict = Verdict::kCannotJudge;
  bool noisy = false;        // if skipping pays even so, the figures are rough
  bool lost = false;         // skipping once paid here, and commits are now slow without it
  uint64_t track_bytes = 0;  // what passes the head in a revolution; zero unless skipping pays
};

// kCheck measures anew only if the stored model does not fit the drive.
enum class Scrutiny { kCheck, kMeasureAnew };

// Commits that took less than `below`, and no less than the bucket before allows.
struct LatencyBucket {
  Duration below{};
  uint64_t commits = 0;
};

struct JournalStats {
  JournalMode mode = JournalMode::kSequential;  // as in effect
  Duration revolution{};
  uint64_t commits = 0;             // since the mount, as are the figures below
  uint64_t missed_revolutions = 0;  // commits that took a revolution longer than planned
  uint64_t satellites = 0;          // that can take commits
  uint64_t satellite_commits = 0;
  Duration latency_p50{};
  Duration latency_p90{};
  Duration latency_p99{};
  Duration latency_max{};
  std::vector<LatencyBucket> latency_histogram;  // from the quickest commit to the slowest
  std::vector<SkipCurvePoint> curve;             // as the model now stands; empty if sequential
};

// Prepares the region on every mirror: times writes, and stores the skip model.
Calibration format_journal(device::BlockDevice& device, Clock& clock, const JournalRegion& region);

// Then measures the satellites, which the first mount would otherwise have to do.
void format_satellites(device::BlockDevice& device, Clock& clock, const JournalRegion& region,
                       const Progress& progress = {});

// The stored calibration, if it is intact. Writes nothing.
std::optional<Calibration> stored_calibration(device::BlockDevice& device,
                                              const JournalRegion& region);

// Finds the commits from `from` on, in every mirror. Writes nothing.
JournalScan scan_journal(device::BlockDevice& device, const JournalRegion& region,
                         JournalPosition from);

// Writes zeros over what a scan could not read, so that the drive restores or remaps it. Nothing in
// the region may be needed any more. A failure is only logged.
void rewrite_unreadable(device::BlockDevice& device, const JournalRegion& region,
                        std::span<const UnreadableExtent> unreadable);

// One thread at a time calls commit(). The other methods are safe from any thread at any time,
// and never wait for the device.
class Journal {
 public:
  // Starts an empty journal. Nothing in the region may be needed any more: if the stored model is
  // stale, this times writes there.
  Journal(device::BlockDevice& device, Clock& clock, const JournalRegion& region, JournalMode mode,
          JournalPosition start);
  ~Journal();

  // Makes `payload` durable. False, with nothing written, if there is no room until a release: a
  // large payload can meet that at any fullness. Once a write has failed, every commit throws.
  [[nodiscard]] bool commit(Bytes payload);
  size_t max_payload_bytes() const;

  // The position after the last commit that has returned.
  JournalPosition position() const;
  // Frees the commits before `position`.
  void release(JournalPosition position);
  // The share of the region that is out of use until a release, from 0 to 1. It is 1 too when
  // commits are losing much time because the satellites near the head are full.
  double fullness() const;
  // All bytes written since construction, with padding and timing writes, counted for one mirror.
  uint64_t written_bytes() const;

  // Tells the model that a request outside the journal has moved the head to `sector`.
  void note_other_io(Sector sector);
  // Stores the model if it has changed much. Waits for the device; not during a commit.
  void save_model();
  JournalStats stats() const;

  // Each mirror's model, as it is in use.
  std::vector<Calibration> calibrations() const;
  // Whether noise has kept a model, or most satellites, from being confirmed or measured; or a
  // mirror has a new drive.
  bool wants_calibration() const;
  void note_new_drive();
  // Times writes in the region, so every commit must have been released, and none may begin until
  // it returns. Gives what the timings showed on each mirror; a model survives noisy ones. Throws
  // EINTR if `progress` says stop.
  std::vector<Calibration> calibrate(Scrutiny scrutiny, const Progress& progress);
  // Takes the satellites of `region` instead of its own, and measures them; on the same terms.
  void move_satellites(const JournalRegion& region);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tracklfs::journal
