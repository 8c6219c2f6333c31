#pragma once

#include <optional>

#include "base/clock.hpp"
#include "base/units.hpp"
#include "journal/journal.hpp"
#include "lfs/format/compression.hpp"

namespace tracklfs::lfs {

enum class AtimeMode { kRelative, kNever, kStrict };

inline constexpr uint64_t kMinCacheBytes = kMiB;
inline constexpr uint64_t kDefaultCacheBytes = 128 * kMiB;

// Space that only root may take: so many bytes, or a share of what the volume offers to files.
struct RootReserve {
  static constexpr double kMaxShare = 0.5;

  uint64_t bytes = 0;
  double share = 0;

  bool operator==(const RootReserve&) const = default;
};

struct VolumeOptions {
  bool read_only = false;
  bool recover = true;  // else it shows the last checkpoint, and stays read-only
  uint64_t cache_bytes = kDefaultCacheBytes;
  uint64_t idle_cache_bytes = 0;  // more, for clean metadata, while the system has no other use
  uint64_t read_ahead_bytes = 0;  // if that is more than its share of the cache
  Duration commit_interval = std::chrono::seconds(5);
  journal::JournalMode journal = journal::JournalMode::kSkip;
  AtimeMode atime = AtimeMode::kRelative;
  bool directory_atime = true;
  RootReserve root_reserve;
  Compression compression;                     // of the files that have no setting of their own
  std::optional<uint64_t> seed;                // makes a run repeatable; for tests and experiments
  uint64_t read_ahead_cap_bytes = UINT64_MAX;  // of one request; for experiments
};

}  // namespace tracklfs::lfs
