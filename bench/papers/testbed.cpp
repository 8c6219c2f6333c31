#include "papers/testbed.hpp"

#include <cmath>

#include "cli/interrupt.hpp"
#include "device/memory_device.hpp"
#include "geom/probe.hpp"
#include "lfs/format/checksum.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/mkfs.hpp"
#include "lfs/volume.hpp"
#include "maintenance/housekeeper.hpp"
#include "raid/assembly.hpp"
#include "sim/sim_device.hpp"

namespace tracklfs::papers {
namespace {

constexpr uint64_t kLargestTransferBytes = kMiB;  // as through FUSE

// A map that makes mklfs cut each track into parts, or join tracks.
geom::TrackMap regroup_tracks(const geom::TrackMap& tracks, double segment_tracks) {
  const auto joined = static_cast<uint64_t>(std::max(std::lround(segment_tracks), 1L));
  const auto parts = static_cast<uint64_t>(std::max(std::lround(1 / segment_tracks), 1L));
  geom::TrackMap groups;
  for (const geom::TrackRun& run : tracks.runs()) {
    if (run.tracks >= joined && run.track_sectors % parts == 0) {
      groups.append({run.start, run.track_sectors * joined / parts, run.tracks / joined * parts});
    }
  }
  return groups;
}

sim::DriveModel seeded_model(const TestbedOptions& options) {
  sim::DriveModel model = sim::load_model(options.model);
  model.seed += options.seed - 1;
  return model;
}

// The cost meter takes each segment for a track, so it must be told how long one takes to pass.
lfs::Superblock stretch_revolution(device::BlockDevice& drive, lfs::Superblock super,
                                   double segment_tracks) {
  if (segment_tracks != 1) {
    const auto revolution = static_cast<double>(super.revolution_nanoseconds);
    super.revolution_nanoseconds = std::llround(segment_tracks * revolution);
    lfs::set_checksum(std::as_writable_bytes(std::span(&super, 1)));
    for (const Sector place : lfs::kSuperblockSectors) {
      lfs::write_fixed_block(drive, place, bytes_of(super));
    }
  }
  return super;
}

bool until_interrupted(uint64_t /*done*/, uint64_t /*total*/) {
  return !cli::interrupted();
}

geom::TrackMap probe_tracks(device::BlockDevice& drive, Clock& clock) {
  return geom::probe_device(drive, clock,
                            {.budget = Duration::max(), .progress = until_interrupted})
      .profile.tracks;
}

// Null for a single drive.
std::shared_ptr<device::BlockDevice> array_with(device::BlockDevice& first, Clock& clock,
                                                const TestbedOptions& options) {
  static constexpr uint64_t kMirroredBytes = 32 * kMiB;
  if (options.drives == 1) {
    return nullptr;
  }
  std::vector<raid::NewMember> members{
      {raid::Drive(raid::Drive(), &first), probe_tracks(first, clock)}};
  for (sim::DriveModel model = seeded_model(options); members.size() < options.drives;) {
    ++model.seed;
    const auto drive = std::make_shared<sim::SimDevice>(
        model, std::make_unique<device::MemoryDevice>(options.size_bytes), clock);
    members.push_back({drive, probe_tracks(*drive, clock)});
  }
  return raid::create_array(raid::plan_array(
      members, {.mirrored_bytes = kMirroredBytes,
                .seed = options.seed,
                .level = options.drives == 2 ? raid::Level::kMirror : raid::Level::kRaid5}));
}

lfs::FormatResult probe_and_format(device::BlockDevice& drive, Clock& clock,
                                   const TestbedOptions& options) {
  const geom::TrackMap tracks = options.drives == 1 ? probe_tracks(drive, clock) : geom::TrackMap{};
  return lfs::format_volume(drive, clock,
                            {.tracks = regroup_tracks(tracks, options.segment_tracks),
                             .segment_bytes = options.segment_bytes,
                             .seed = options.seed,
                             .progress = until_interrupted});
}

// Takes the journal's requests past the drive's mechanics.
class FreeJournalDevice final : public device::BlockDevice {
 public:
  FreeJournalDevice(device::BlockDevice& drive, device::BlockDevice& medium, Clock& clock,
                    Extent journal)
      : drive_(drive), medium_(medium), clock_(clock), journal_(journal) {}

  const device::DeviceInfo& info() const override { return drive_.info(); }

  void submit(device::IoRequest& request) override {
    if (is_free(request)) {
      medium_.execute(request);
      request.submitted = request.completed = clock_.now();
    } else {
      drive_.submit(request);
    }
  }

  void wait(device::IoRequest& request) override {
    if (!is_free(request)) {
      drive_.wait(request);
    }
  }

 private:
  bool is_free(const device::IoRequest& request) const { return journal_.contains(request.start); }

  device::BlockDevice& drive_;
  device::BlockDevice& medium_;
  Clock& clock_;
  Extent journal_;
};

}  // namespace

struct Testbed::State {
  explicit State(TestbedOptions chosen) : options(std::move(chosen)) { mount(); }

  void mount() {
    housekeeper.reset();
    volume = std::make_unique<lfs::Volume>(
        options.free_journal ? *free_journal : disk, clock,
        lfs::VolumeOptions{.cache_bytes = options.cache_bytes,
                           .journal = options.journal,
                           .seed = options.seed + mounts++,
                           .read_ahead_cap_bytes = options.read_ahead_cap_bytes});
    housekeeper = std::make_unique<maintenance::Housekeeper>(*volume, options.cleaner);
  }

  const TestbedOptions options;
  LockstepClock clock;
  device::MemoryDevice medium{options.size_bytes};
  sim::SimDevice drive{seeded_model(options), medium, clock, options.model};
  const std::shared_ptr<device::BlockDevice> array = array_with(drive, clock, options);
  device::BlockDevice& disk = array ? *array : drive;
  const lfs::Superblock super = stretch_revolution(
      disk, probe_and_format(disk, clock, options).super, options.segment_tracks);
  const std::unique_ptr<device::BlockDevice> free_journal =
      std::make_unique<FreeJournalDevice>(drive, medium, clock, super.journal_region().extent);
  uint64_t mounts = 0;
  std::unique_ptr<lfs::Volume> volume;
  std::unique_ptr<maintenance::Housekeeper> housekeeper;
  AlignedBuffer zeros = AlignedBuffer::zeroed(kLargestTransferBytes);
};

Testbed::Testbed(const TestbedOptions& options) : state_(std::make_unique<State>(options)) {}

Testbed::~Testbed() = default;

lfs::Volume& Testbed::volume() {
  return *state_->volume;
}

void Testbed::remount() {
  volume().close();
  state_->mount();
}

sim::DriveCounters Testbed::take_drive_counters() {
  const sim::DriveCounters counters = state_->drive.counters();
  state_->drive.reset_counters();
  return counters;
}

TimePoint Testbed::now() const {
  return state_->clock.now();
}

LockstepClock& Testbed::clock() {
  return state_->clock;
}

InodeNumber Testbed::create(InodeNumber directory, std::string_view name, uint32_t type) {
  const InodeNumber inode = volume().names().create(directory, name, {.mode = type | 0755}).inode;
  volume().inodes().forget(inode, 1);
  return inode;
}

void Testbed::write(InodeNumber file, uint64_t offset, uint64_t length) {
  for (const uint64_t end = offset + length; offset < end; keep_up()) {
    const uint64_t size = std::min(end - offset, kLargestTransferBytes);
    offset += volume().files().write(file, offset, state_->zeros.bytes().first(size));
  }
}

void Testbed::read(InodeNumber file, uint64_t offset, uint64_t length) {
  const uint64_t end = std::min(offset + length, volume().inodes().stat(file).size);
  for (; offset < end; keep_up()) {
    const uint64_t size = std::min(end - offset, kLargestTransferBytes);
    offset += volume().files().read(file, offset, state_->zeros.bytes().first(size));
  }
}

int64_t Testbed::blocks_missing(double utilisation) {
  const lfs::Totals totals = volume().totals();
  const double wanted = utilisation * ratio(totals.segment_sectors.value(), kSectorsPerBlock);
  return std::llround(wanted) - static_cast<int64_t>(totals.data_blocks + totals.metadata_blocks);
}

uint64_t Testbed::fill(InodeNumber file, double utilisation) {
  uint64_t size = 0;
  for (int64_t blocks = blocks_missing(utilisation); blocks > 0;
       blocks = blocks_missing(utilisation)) {
    const uint64_t length = std::min(blocks * kBlockBytes, kLargestTransferBytes);
    write(file, size, length);
    size += length;
  }
  return size;
}

void Testbed::keep_up() {
  do {
    cli::fail_if_interrupted();
  } while (state_->housekeeper->step());
  volume().health().require_working(EIO);
}

void Testbed::idle_until(TimePoint time) {
  if (time > now()) {
    state_->housekeeper->rest(time);
    state_->clock.sleep_until(time);
  }
}

lfs::CostTotals Testbed::cost() {
  volume().checkpoint(lfs::CheckpointReason::kRequest);
  return volume().meter().totals();
}

double Testbed::utilisation() {
  volume().checkpoint(lfs::CheckpointReason::kRequest);

  const lfs::Totals totals = volume().totals();
  return ratio(totals.live_sectors.value(), totals.segment_sectors.value());
}

}  // namespace tracklfs::papers
