#pragma once

#include <atomic>
#include <cerrno>
#include <exception>
#include <mutex>
#include <set>
#include <string>

#include "base/units.hpp"
#include "lfs/drive_errors.hpp"

namespace tracklfs::lfs {

// What has gone wrong with a volume. Safe from any thread.
class Health {
 public:
  explicit Health(const CheckpointRecord& stored)
      : damaged_blocks_(stored.damaged_blocks), drive_errors_(stored.drive_errors) {}

  // From now on the volume is read-only, and every sync fails.
  void fail(const std::string& cause);
  bool failed() const { return failed_; }
  std::string failure() const;
  // Throws `code` if the volume has failed.
  void require_working(int code) const;
  // Runs work that an error would leave half done. The volume then fails, before the caller gives
  // up its lock, and this throws EIO.
  template <typename Work>
  void run_or_fail(const Work& work) {
    require_working(EIO);
    try {
      work();
    } catch (const std::exception& error) {
      fail(error.what());
      require_working(EIO);
    }
  }

  // Counts a block that could not be read back. True the first time that it is met.
  bool note_damage(Sector sector);
  // The same, for one who can say whose it is. True unless that has been said.
  bool note_damage_in_file(Sector sector);
  uint64_t damaged_blocks() const { return damaged_blocks_; }
  // For a scrub or check that is about to count it all again.
  void forget_damage();

  // All damage counts here too.
  DriveErrors& drive_errors() { return drive_errors_; }

  // What programs stored through mappings since the mount, and the volume could not take.
  void note_lost_write(uint64_t bytes) { lost_write_bytes_ += bytes; }
  uint64_t lost_write_bytes() const { return lost_write_bytes_; }

 private:
  mutable std::mutex mutex_;
  std::atomic<bool> failed_ = false;
  std::string failure_;
  std::atomic<uint64_t> damaged_blocks_;
  DriveErrors drive_errors_;
  std::atomic<uint64_t> lost_write_bytes_ = 0;
  std::set<Sector> recent_damage_;
  std::set<Sector> named_damage_;  // a part of it
};

}  // namespace tracklfs::lfs
