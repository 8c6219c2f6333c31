// Checking a volume that is not mounted.
#pragma once

#include <string>
#include <vector>

#include "base/progress.hpp"
#include "device/block_device.hpp"

namespace tracklfs::check {

struct Finding {
  std::string path;  // empty if it concerns no one file
  std::string what;
  bool loss = false;  // no repair can bring back what it names

  std::string text() const { return path.empty() ? what : path + ": " + what; }
  auto operator<=>(const Finding&) const = default;
};

struct CheckReport {
  std::vector<Finding> findings;
  std::vector<std::string> notes;  // worth knowing, but no errors

  uint64_t inodes = 0;
  uint64_t directories = 0;
  uint64_t stored_blocks = 0;
  uint64_t bad_copies = 0;       // of metadata whose twin is good; a scrub leaves them to upkeep
  uint64_t journal_commits = 0;  // that the next mount will replay

  bool clean() const { return findings.empty(); }
  bool has_losses() const;
  // The findings, one a line.
  std::string text() const;
};

// Told of the partial segments of one segment, up to the last in which blocks in use have just been
// verified, so that an array's parity can be checked there. It returns false if a mirror's copies
// differ, which only the blocks' checksums can settle. It may be empty.
using PartialVisitor = std::function<bool(Extent)>;

struct CheckOptions {
  bool verify_data = true;  // without it, file contents and summaries are not read
  uint64_t cache_bytes = 128 * kMiB;
  // Blocks are gathered, and verified in a pass over the disk. This is memory for that, if it is
  // more than half the cache.
  uint64_t batch_bytes = 0;
  Progress progress;  // stopping throws EINTR
  PartialVisitor visit_partials;
};

// Checks the state that a mount would recover. Writes nothing. Throws only if the device holds no
// volume that this release can open.
CheckReport check_volume(device::BlockDevice& device, Clock& clock,
                         const CheckOptions& options = {});

// Whether there is any sign of trouble in the superblocks, the checkpoints or the journal, or a
// mount has met damage. It takes no longer than mounting.
bool needs_check(device::BlockDevice& device, Clock& clock);

}  // namespace tracklfs::check
