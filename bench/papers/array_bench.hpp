// The file system on emulated drives whose tracks differ, in virtual time.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lfs/volume.hpp"
#include "sim/sim_device.hpp"

namespace tracklfs::papers {

enum class Striping {
  kNone,         // the first drive alone, with segments on its tracks
  kTracks,       // what mklfs --raid5 makes
  kFixedChunks,  // conventional RAID-5, with chunks as large as a track
  kMirror,       // what mklfs --mirror makes
};

// Speeds are in bytes a second.
class ArrayBench {
 public:
  // `models` has one name for each drive. Without any, they are the paper's five.
  explicit ArrayBench(Striping striping, std::vector<std::string> models = {});

  double lost_share() const { return lost_share_; }
  uint64_t bytes_read_from_drives() const;

  // Writes two files, one after the other, and syncs them.
  double write_files(uint64_t bytes_each);
  // Mounts anew, cuts those files into `readers` equal parts, and reads a little of each in turn.
  double read_in_turn(uint64_t readers, const lfs::VolumeOptions& options);
  // Mounts anew, and each second starts another stream of 500 kB/s, at its own place in those
  // files. Returns how long each waited for its first read, until one waits 3 s or `most` run. One
  // thread serves them in the order of their deadlines, so none is further behind than a new one.
  std::vector<Duration> start_streams(uint64_t most, const lfs::VolumeOptions& options);
  // The mean time to overwrite 4 KiB and sync it. The first call mounts anew.
  Duration time_commits(uint64_t commits);
  // Gives the first member's place to a blank drive. The speed is that of writing to it.
  double rebuild_first_member();

 private:
  std::shared_ptr<sim::SimDevice> make_drive(uint64_t seed);
  void mount(lfs::VolumeOptions options);
  InodeNumber create_file(std::string_view name);
  double speed_since(TimePoint start, uint64_t bytes) const;

  VirtualClock clock_;
  std::vector<std::string> models_;
  std::vector<std::shared_ptr<sim::SimDevice>> drives_;
  std::shared_ptr<device::BlockDevice> device_;
  std::optional<lfs::Volume> volume_;
  double lost_share_ = 0;
  std::vector<InodeNumber> files_;
  uint64_t file_bytes_ = 0;
  std::optional<InodeNumber> log_file_;
};

}  // namespace tracklfs::papers
