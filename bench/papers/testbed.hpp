// The real file system on an emulated drive, in memory and in virtual time. For one thread.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/clock.hpp"
#include "base/units.hpp"
#include "journal/journal.hpp"
#include "lfs/format/checkpoint.hpp"
#include "maintenance/options.hpp"
#include "papers/lockstep_clock.hpp"
#include "sim/counters.hpp"

namespace tracklfs::lfs {
class Volume;
}  // namespace tracklfs::lfs

namespace tracklfs::papers {

struct TestbedOptions {
  std::string model;
  uint64_t size_bytes = 0;
  uint64_t cache_bytes = 0;
  maintenance::CleanerOptions cleaner;
  std::optional<uint64_t> segment_bytes;  // fixed and unaligned; otherwise they follow the tracks
  double segment_tracks = 1;              // a whole number of tracks, or a whole fraction of one
  uint64_t seed = 1;
  uint64_t read_ahead_cap_bytes = UINT64_MAX;
  journal::JournalMode journal = journal::JournalMode::kSkip;
  bool free_journal = false;  // its writes take no time, and do not move the arm
  size_t drives = 1;          // each of `size_bytes`: two are a mirror, and more are RAID-5
};

// Files hold zeros, which the file system stores like any other data and memory does not. Whatever
// takes time throws EINTR on Ctrl-C.
class Testbed {
 public:
  explicit Testbed(const TestbedOptions& options);
  ~Testbed();

  lfs::Volume& volume();
  TimePoint now() const;
  LockstepClock& clock();
  // Afterwards the file system has nothing cached, and volume() is another.
  void remount();
  // Of the first drive, since the last call.
  sim::DriveCounters take_drive_counters();

  InodeNumber create(InodeNumber directory, std::string_view name, uint32_t type);
  // All of it, or it throws.
  void write(InodeNumber file, uint64_t offset, uint64_t length);
  void read(InodeNumber file, uint64_t offset, uint64_t length);
  // How many more live blocks would make that utilisation.
  int64_t blocks_missing(double utilisation);
  // Appends to a new file until `utilisation` is reached, and returns its size.
  uint64_t fill(InodeNumber file, double utilisation);

  // Does the background work that is due, as the daemon's threads would have.
  void keep_up();
  void idle_until(TimePoint time);

  // Both take a checkpoint first, so that nothing is left out.
  lfs::CostTotals cost();
  double utilisation();  // live bytes over segment bytes

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tracklfs::papers
