// Copying to a new member, against the slower drive's streaming rate, in virtual time.
#include <sys/stat.h>

#include "lfs/mkfs.hpp"
#include "maintenance/rebuild.hpp"
#include "raid/array_rig.hpp"
#include "sim/sim_device.hpp"

namespace tracklfs::test {
namespace {

struct CopyCase {
  Level level;
  const char* old_model;
  const char* new_model;
  uint64_t bytes;  // of files, on each member: about two seconds' worth
};

class CopySpeed : public testing::TestWithParam<CopyCase> {
 protected:
  static constexpr uint64_t kDriveBytes = 2 * kGiB;

  Drive make_drive(const char* model, uint64_t bytes) {
    return std::make_shared<SimDevice>(load_model(model), std::make_unique<MemoryDevice>(bytes),
                                       clock);
  }

  static TrackMap tracks_of(BlockDevice& drive) {
    TrackMap tracks;
    for (auto track = drive.track_at({}); track; track = drive.track_at(track->end())) {
      tracks.append(*track);
    }
    return tracks;
  }

  // With all of it queued at once, on the outer tracks.
  double streaming_rate(const char* model) {
    static constexpr uint64_t kRequests = 8;
    const Drive drive = make_drive(model, kDriveBytes);
    AlignedBuffer buffer(8 * kMiB);
    MemberBatch batch;
    for (uint64_t index = 0; index < kRequests; ++index) {
      batch.add(0, drive, IoRequest::read(sector_at(index * buffer.size()), buffer.bytes()));
    }
    const TimePoint start = clock.now();
    batch.execute();
    return ratio(kRequests * buffer.size(), to_seconds(clock.now() - start));
  }

  void write_files(BlockDevice& device, uint64_t bytes) {
    format_volume(device, clock, {.seed = 1});
    Volume volume(device, clock, {.seed = 1});
    const InodeNumber file = volume.names().create(kRootInode, "file", {.mode = S_IFREG}).inode;
    const std::vector<std::byte> zeros(kMiB);
    for (uint64_t offset = 0; offset < bytes; offset += zeros.size()) {
      volume.files().write(file, offset, zeros);
    }
    volume.close();
  }

  VirtualClock clock;
};

TEST_P(CopySpeed, RebuildingAndReplacingReachSeventyPerCentOfStreaming) {
  const auto [level, old_model, new_model, bytes] = GetParam();
  std::vector<NewMember> members(level == Level::kMirror ? 2 : 3);
  std::vector<Drive> drives;
  for (NewMember& member : members) {
    member.drive = drives.emplace_back(make_drive(old_model, kDriveBytes));
    member.tracks = tracks_of(*member.drive);
  }
  write_files(
      *create_array(plan_array(members, {.mirrored_bytes = 32 * kMiB, .seed = 1, .level = level})),
      bytes * (members.size() - 1));
  const double streaming = std::min(streaming_rate(old_model), streaming_rate(new_model));

  drives.erase(drives.begin());
  const std::unique_ptr<Array> array = assemble_array(drives, true);
  Volume volume(*array, clock, {.seed = 1});
  for (const bool replacing : {false, true}) {
    const Drive drive = make_drive(new_model, 2 * kDriveBytes);
    const auto learn = [&] { return tracks_of(*drive); };
    const TimePoint start = clock.now();
    const std::optional<double> aligned = replacing ? begin_replacement(*array, 1, drive, learn)
                                                    : begin_rebuild(*array, drive, learn);
    TimePoint last_report = clock.now();
    const Progress stoppable = [&](uint64_t, uint64_t) {
      EXPECT_LT(to_seconds(clock.now() - std::exchange(last_report, clock.now())), 1.5);
      return true;
    };
    const RebuildResult result =
        replacing ? replace_member(volume, stoppable) : rebuild_member(volume, drive, stoppable);
    const double rate = ratio(result.written_bytes, to_seconds(clock.now() - start));
    fmt::print("{} {} with {}: {:.0f} MB/s, {:.0f}% of streaming; {:.0f}% on its tracks\n",
               replacing ? "replacing" : "rebuilding", old_model, new_model, rate / 1e6,
               100 * rate / streaming, 100 * aligned.value());
    EXPECT_GT(result.written_bytes, bytes);
    EXPECT_GE(rate, 0.7 * streaming);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Drives, CopySpeed,
    testing::Values(CopyCase{Level::kMirror, "x300", "x300", 320 * kMiB},
                    CopyCase{Level::kMirror, "x300+nocache", "x300+nocache", 320 * kMiB},
                    CopyCase{Level::kMirror, "atlas10k2", "x300", 64 * kMiB},
                    CopyCase{Level::kMirror, "x300", "atlas10k", 64 * kMiB},
                    CopyCase{Level::kRaid5, "atlas10k2", "atlas10k2", 64 * kMiB},
                    CopyCase{Level::kRaid5, "atlas10k2", "atlas10k", 48 * kMiB}));

}  // namespace
}  // namespace tracklfs::test
