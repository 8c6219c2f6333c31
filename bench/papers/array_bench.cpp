#include "papers/array_bench.hpp"

#include <sys/stat.h>

#include <map>

#include "cli/interrupt.hpp"
#include "device/memory_device.hpp"
#include "lfs/mkfs.hpp"
#include "maintenance/housekeeper.hpp"
#include "maintenance/rebuild.hpp"
#include "raid/assembly.hpp"

namespace tracklfs::papers {
namespace {

constexpr uint64_t kBenchMembers = 5;
constexpr uint64_t kBenchDriveBytes = 8 * kGiB;
constexpr uint64_t kBenchJournalBytes = 32 * kMiB;
constexpr uint64_t kBenchCallBytes = 128 * kKiB;

geom::TrackMap translated_tracks(device::BlockDevice& drive) {
  geom::TrackMap tracks;
  for (auto track = drive.track_at({}); track; track = drive.track_at(track->end())) {
    tracks.append(*track);
  }
  return tracks;
}

}  // namespace

ArrayBench::ArrayBench(Striping striping, std::vector<std::string> models)
    : models_(std::move(models)) {
  if (models_.empty()) {
    models_.assign(kBenchMembers, "atlas10k2");
  }
  lfs::FormatOptions format{.journal_bytes = kBenchJournalBytes, .seed = 1};
  if (striping == Striping::kNone) {
    device_ = drives_.emplace_back(make_drive(1));
    format.tracks = translated_tracks(*device_);
  } else {
    std::vector<raid::NewMember> members;
    for (uint64_t seed = 1; seed <= models_.size(); ++seed) {
      const raid::Drive drive = drives_.emplace_back(make_drive(seed));
      members.push_back({drive, striping == Striping::kFixedChunks ? geom::TrackMap{}
                                                                   : translated_tracks(*drive)});
    }
    const raid::ArrayPlan plan = raid::plan_array(
        members,
        {.mirrored_bytes = byte_offset(lfs::kFixedAreaEnd) + kBenchJournalBytes,
         .fixed_chunk_bytes = 256 * kKiB,
         .seed = 1,
         .level = striping == Striping::kMirror ? raid::Level::kMirror : raid::Level::kRaid5});
    lost_share_ = plan.lost_share;
    device_ = raid::create_array(plan);
  }
  lfs::format_volume(*device_, clock_, format);
  mount({});
  // This loads the usage table, which a mount otherwise does as it writes.
  maintenance::extents_in_use(*volume_);
}

// As in the paper, tracks in one place differ by up to a tenth, between surfaces and between
// drives.
std::shared_ptr<sim::SimDevice> ArrayBench::make_drive(uint64_t seed) {
  sim::DriveModel model = sim::load_model(models_[(seed - 1) % models_.size()]);
  model.seed = seed;
  model.serpentine_tracks = 100;
  model.slipped_defects = 100;
  Random random(seed);
  for (uint64_t surface = 0; surface < model.surfaces; ++surface) {
    model.surface_densities.push_back(1 - random.fraction() / 10);
  }
  return std::make_shared<sim::SimDevice>(
      model, std::make_unique<device::MemoryDevice>(kBenchDriveBytes), clock_);
}

void ArrayBench::mount(lfs::VolumeOptions options) {
  if (volume_) {
    volume_->close();
  }
  options.seed = 1;
  options.atime = lfs::AtimeMode::kNever;
  volume_.emplace(*device_, clock_, options);
}

InodeNumber ArrayBench::create_file(std::string_view name) {
  return volume_->names().create(lfs::kRootInode, name, {.mode = S_IFREG | 0644}).inode;
}

double ArrayBench::speed_since(TimePoint start, uint64_t bytes) const {
  return ratio(bytes, to_seconds(clock_.now() - start));
}

uint64_t ArrayBench::bytes_read_from_drives() const {
  uint64_t bytes = 0;
  for (const auto& drive : drives_) {
    bytes += drive->counters().read_bytes;
  }
  return bytes;
}

double ArrayBench::write_files(uint64_t bytes_each) {
  files_ = {create_file("first"), create_file("second")};
  file_bytes_ = bytes_each;
  const std::vector<std::byte> zeros(kBenchCallBytes);  // which take no room in a MemoryDevice
  const TimePoint start = clock_.now();
  for (const InodeNumber file : files_) {
    for (uint64_t offset = 0; offset < bytes_each; offset += zeros.size()) {
      cli::fail_if_interrupted();
      volume_->files().write(file, offset, zeros);
    }
  }
  volume_->syncer().sync_all();
  return speed_since(start, files_.size() * bytes_each);
}

double ArrayBench::read_in_turn(uint64_t readers, const lfs::VolumeOptions& options) {
  mount(options);
  const uint64_t part_bytes = files_.size() * file_bytes_ / readers;
  std::vector<std::byte> buffer(kBenchCallBytes);
  uint64_t bytes = 0;
  const TimePoint start = clock_.now();
  for (uint64_t done = 0; done < part_bytes; done += buffer.size()) {
    cli::fail_if_interrupted();
    for (uint64_t reader = 0; reader < readers; ++reader) {
      const uint64_t place = reader * part_bytes + done;
      bytes += volume_->files().read(files_[place / file_bytes_], place % file_bytes_, buffer);
    }
  }
  return speed_since(start, bytes);
}

std::vector<Duration> ArrayBench::start_streams(uint64_t most, const lfs::VolumeOptions& options) {
  static constexpr Duration kLongestStartUp = std::chrono::seconds(3);
  static constexpr Duration kReadInterval =
      from_seconds(static_cast<double>(kBenchCallBytes) / 500e3);
  mount(options);
  const uint64_t all_bytes = files_.size() * file_bytes_;
  const uint64_t spacing = round_down(all_bytes / most, kBenchCallBytes);
  Random random(1);
  std::vector<uint64_t> free_slots;
  while (free_slots.size() < most) {
    free_slots.push_back(free_slots.size());
    std::swap(free_slots.back(), free_slots[random.below(free_slots.size())]);
  }

  std::vector<std::byte> buffer(kBenchCallBytes);
  std::multimap<TimePoint, uint64_t> due;  // each stream's next read, and its place
  const auto serve = [&](TimePoint time, uint64_t place) {
    clock_.sleep_until(time);
    volume_->files().read(files_[place % all_bytes / file_bytes_], place % file_bytes_, buffer);
    due.emplace(time + kReadInterval, place + buffer.size());
  };
  std::vector<Duration> latencies;
  const TimePoint start = clock_.now();
  for (const uint64_t slot : free_slots) {
    cli::fail_if_interrupted();
    const TimePoint arrival = start + std::chrono::seconds(std::ssize(latencies));
    while (!due.empty() && due.begin()->first < arrival) {
      const auto next = due.extract(due.begin());
      serve(next.key(), next.mapped());
    }
    // The slots move along with the streams, so that none reads what another has just fetched.
    serve(arrival, slot * spacing + (arrival - start) / kReadInterval * buffer.size());
    if (clock_.now() - arrival >= kLongestStartUp) {
      break;
    }
    latencies.push_back(clock_.now() - arrival);
  }
  return latencies;
}

Duration ArrayBench::time_commits(uint64_t commits) {
  if (!log_file_) {
    mount({});
    log_file_ = create_file("log");
  }
  const InodeNumber file = *log_file_;
  maintenance::Housekeeper housekeeper(*volume_, {});
  const std::vector<std::byte> block(kBlockBytes, std::byte{1});
  const TimePoint start = clock_.now();
  for (uint64_t commit = 0; commit < commits; ++commit) {
    volume_->files().write(file, commit % 16 * kBlockBytes, block);
    volume_->syncer().sync_file(file);
    while (housekeeper.step()) {
    }
  }
  return (clock_.now() - start) / commits;
}

double ArrayBench::rebuild_first_member() {
  volume_->close();
  volume_.reset();
  device_ = raid::assemble_array({drives_.begin() + 1, drives_.end()}, true);
  mount({});
  drives_.front() = make_drive(models_.size() + 1);
  const TimePoint start = clock_.now();
  return speed_since(start,
                     maintenance::rebuild_member(*volume_, drives_.front(), {}).written_bytes);
}

}  // namespace tracklfs::papers
