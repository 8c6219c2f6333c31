// What is known of the drive under one mirror. It affects speed, and never what recovery finds.
#pragma once

#include <array>

#include "journal/region_format.hpp"

namespace tracklfs::journal {

enum class DurableWrite { kForcedUnitAccess, kWriteThenFlush };

// Tracks of one size, that follow those before them without a gap.
struct MeasuredRun {
  uint64_t sectors = 0;  // of all its tracks, which need not divide it
  uint64_t tracks = 0;
  uint64_t sectors_a_revolution = 0;  // more than a track's where the region cuts the track
};

// Each situation has a lead time of its own.
struct Situation {
  static constexpr size_t kBackToBack = 0;
  static constexpr size_t kAfterPause = 1;
  static constexpr size_t kMediumCommit = 2;
  static constexpr size_t kLargeCommit = 3;
  static constexpr size_t kNextTrack = 4;
  static constexpr size_t kAfterMiss = 5;
  static constexpr size_t kFirstSeek = 6;  // then one for each band of distances
  static constexpr size_t kSeekBands = 16;
  static constexpr size_t kAfterDoze = kFirstSeek + kSeekBands;
  static constexpr size_t kCount = kAfterDoze + 1;
};

struct SkipModel {
  static constexpr size_t kMaxRuns = 256;
  static constexpr uint64_t kMinTrackSectors = 64;
  static constexpr Duration kMinRevolution = std::chrono::milliseconds(2);
  static constexpr Duration kMaxRevolution = std::chrono::milliseconds(40);

  // The runs must cover this much of a region, so that skipping leaves room for large commits.
  static uint64_t min_measured_sectors(const RegionLayout& layout);

  // The region as commits are placed in it.
  RegionLayout fit(const RegionLayout& layout) const {
    return whole_blocks ? layout.in_whole_blocks() : layout;
  }

  Verdict verdict() const;

  bool whole_blocks = false;  // the drive's sectors are larger than the region's unit
  DurableWrite method = DurableWrite::kForcedUnitAccess;
  Duration sequential_commit{};
  Duration revolution{};  // zero where nothing rotates
  Duration skipped_commit{};
  bool noisy = false;          // other work disturbed the timings, so it is to be measured again
  bool paid_before = false;    // skipping paid under an earlier model
  bool skipping_pays = false;  // if not, what follows means nothing

  double skew = 0;                // the angle lost from one track's end to the next one's start
  std::vector<MeasuredRun> runs;  // from the start of the commit area
  std::array<Duration, Situation::kCount> fastest_leads{};  // zero where unknown
};

// None if the block is unreadable, damaged, foreign or of another version.
std::optional<SkipModel> load_skip_model(device::BlockDevice& mirror, const RegionLayout& layout);
void store_skip_model(device::BlockDevice& mirror, const RegionLayout& layout,
                      const SkipModel& model);

}  // namespace tracklfs::journal
