#include "specimen/specimen.hpp"

#include <algorithm>

#include "cleaner/cleaner.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/tables/owner.hpp"
#include "maintenance/housekeeper.hpp"
#include "sim/sim_device.hpp"
#include "support/sample_data.hpp"

namespace tracklfs::test {
namespace {

class Furnisher {
 public:
  explicit Furnisher(Volume& volume) : volume_(volume) {}

  void furnish() {
    const InodeNumber home = make(kRootInode, "home", {S_IFDIR | 0755});
    const InodeNumber nested = make(home, "nested", {S_IFDIR | 0750});
    const InodeNumber crowd = make(kRootInode, "crowd", {S_IFDIR | 0755});
    for (int number = 0; number < 40; ++number) {
      write(make(crowd, fmt::format("{:_<200}", number)), 0, number % 8 == 0 ? 5000 : 30);
    }
    big_ = make(home, "big");
    write(big_, 0, 60 * kBlockBytes);
    write(make(nested, "sparse"), 4 * kMiB, 100);
    const InodeNumber small =
        make(nested, "small",
             {.mode = S_IFREG | 0600, .xattrs = {{"user.colour", std::string(100, 'g')}}});
    write(small, 0, 9000);
    volume_.names().link(small, kRootInode, "twin");
    make(home, "link", {.mode = S_IFLNK | 0777, .symlink_target = std::string(300, 'l')});
    make(home, "pipe", {.mode = S_IFIFO | 0644, .xattrs = {{"trusted.packed", "yes"}}});
    volume_.files().reserve(make(home, "reserved"), 0, 12 * kBlockBytes, false);
    const InodeNumber doomed = make(home, "doomed");
    write(doomed, 0, 20 * kBlockBytes);
    volume_.checkpoint(CheckpointReason::kRequest);

    // These leave older versions of data and metadata lying in the log.
    for (uint64_t block = 1; block < 60; block += 3) {
      write(big_, block * kBlockBytes, kBlockBytes);
    }
    volume_.inodes().forget(doomed, 1);
    volume_.names().unlink(home, "doomed");
    write(volume_.names().create_unnamed(kRootInode, {S_IFREG | 0600}).inode, 0, 5000);
    volume_.checkpoint(CheckpointReason::kRequest);
  }

  void fill_journal() {
    const InodeNumber recent = make(kRootInode, "recent", {S_IFDIR | 0755});
    const InodeNumber carried = make(recent, "draft");
    write(carried, 0, 6000);
    commit();
    write(make(recent, "pointed"), 0, 40 * kBlockBytes);
    commit();
    write(big_, 60 * kBlockBytes, 2 * kBlockBytes);
    commit();
    volume_.names().rename(recent, "draft", recent, "carried");
    volume_.names().link(carried, recent, "other name");
    volume_.inodes().change(carried, {.permissions = 0640});
    volume_.inodes().note_access(volume_.inodes().stat(carried));
    volume_.files().reserve(carried, 0, 4 * kBlockBytes, true);
    volume_.inodes().forget(make(recent, "brief"), 1);
    volume_.names().unlink(recent, "brief");
    commit();
  }

  void add_later_files() {
    for (const char* name : {"later", "later still"}) {
      write(make(kRootInode, name, {S_IFREG | 0644, kLaterOwner}), 0, 10 * kBlockBytes);
      volume_.syncer().sync_all();
    }
  }

 private:
  // In each satellite in turn, if there are any.
  void commit() {
    const std::vector<Extent> satellites = volume_.superblock().journal_region().satellites;
    if (!satellites.empty()) {
      const Extent satellite = satellites[commits_++ % satellites.size()];
      parts_for_testing(volume_).stream.journal()->note_other_io(satellite.end());
    }
    volume_.syncer().sync_all();
  }

  InodeNumber make(InodeNumber directory, const std::string& name,
                   const NewInode& inode = {S_IFREG | 0644}) {
    return volume_.names().create(directory, name, inode).inode;
  }

  void write(InodeNumber file, uint64_t offset, size_t length) {
    if (volume_.compression().is_on()) {
      volume_.files().write(file, offset, text_bytes(compressible_text(random_, length)));
      return;
    }
    std::vector<std::byte> bytes(length);
    random_.fill(bytes);
    volume_.files().write(file, offset, bytes);
  }

  Volume& volume_;
  Random random_{1};
  InodeNumber big_;
  size_t commits_ = 0;
};

}  // namespace

const Specimen& Specimen::clean() {
  static const Specimen kClean(false);
  return kClean;
}

const Specimen& Specimen::crashed() {
  static const Specimen kCrashed(true);
  return kCrashed;
}

const Specimen& Specimen::crashed_in_satellites() {
  static const Specimen kCrashed(true, true);
  return kCrashed;
}

const Specimen& Specimen::twinned() {
  static const Specimen kTwinned(true, false, true);
  return kTwinned;
}

const Specimen& Specimen::compressed() {
  static const Specimen kCompressed(true, false, false, true);
  return kCompressed;
}

Specimen::Specimen(bool crash, bool in_satellites, bool twins, bool compress) {
  VirtualClock clock;
  std::optional<SimDevice> drive;
  BlockDevice& device = in_satellites ? drive.emplace(load_model(kSpecimenDrive), image, clock)
                                      : static_cast<BlockDevice&>(image);
  super =
      format_volume(device, clock, {.satellites = in_satellites, .seed = 1, .twins = twins}).super;
  Volume volume(device, clock, kForWriting);
  if (compress) {
    volume.set_compression({Compression::Method::kZstd});
  }
  Furnisher furnisher(volume);
  furnisher.furnish();
  crash ? furnisher.fill_journal() : volume.close();
  take_stock();
}

void Specimen::take_stock() {
  VirtualClock clock;
  Volume recovered(image, clock, kForReading);
  sightings = look_at(recovered);

  checkpoint = read_checkpoints(image, super)[0].value();
  commits = scan_journal(image, super.journal_region(), checkpoint.journal_position()).commits;
  Volume volume(image, clock, kForReading, super, checkpoint);
  Parts& parts = parts_for_testing(volume);
  for (uint64_t number = 0; number < super.shape().usage_pages; ++number) {
    const UsagePage page =
        parts.store.transact([&](const Transaction& tx) { return parts.usage.page(tx, number); });
    for (const SegmentEntry& segment : page.segments()) {
      if (!segment.is_empty()) {
        segments.push_back(segment.extent());
        std::ranges::copy(volume.relocator().reader().read_segment(segment),
                          std::back_inserter(blocks));
      }
    }
  }
}

const LiveBlock& Specimen::block(const std::string& path, uint64_t index, unsigned level) const {
  return block(TreeKind::kContents, inode(path), index, level);
}

const LiveBlock& Specimen::block(TreeKind tree, InodeNumber inode, uint64_t index,
                                 unsigned level) const {
  const auto found = std::ranges::find_if(blocks, [&](const LiveBlock& block) {
    return block.owner == Owner{tree, inode, block.owner.incarnation, level, {index}};
  });
  invariant(found != blocks.end(), "the specimen has the block");
  return *found;
}

void forge_block(BlockDevice& device, const Owner& owner, const std::function<void(Block&)>& edit) {
  VirtualClock clock;
  Volume volume(device, clock, kForWriting);
  Store& store = parts_for_testing(volume).store;
  store.transact([&](Transaction& tx) {
    edit(*TreeWriter(tx, *edit_root(tx, owner)).touch(owner.index, owner.level).block);
  });
  volume.checkpoint(CheckpointReason::kClose);
}

Sightings look_at_damaged(BlockDevice& device) {
  VirtualClock clock;
  try {
    Volume volume(device, clock, kForReading);
    return look_at(volume, true);
  } catch (const Error&) {
    return {};
  }
}

bool use_volume(BlockDevice& device) {
  VirtualClock clock;
  try {
    Volume volume(device, clock, kForWriting);
    Housekeeper housekeeper(volume, {});
    Furnisher(volume).add_later_files();
    housekeeper.cleaner().clean(1);
    volume.close();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace tracklfs::test
