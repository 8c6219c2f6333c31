// Resizing mirrors, and giving arrays another UUID.
#include "maintenance/attach.hpp"
#include "maintenance/housekeeper.hpp"
#include "maintenance/rebuild.hpp"
#include "maintenance/rename.hpp"
#include "maintenance/resize.hpp"
#include "raid/mirror_rig.hpp"
#include "raid/planned_drive.hpp"

namespace tracklfs::test {
namespace {

class MirrorResizing : public MirrorRig {
 protected:
  static constexpr uint64_t kLargeBytes = 10 * kMemberBytes;

  ResizeResult resize(std::optional<uint64_t> bytes) {
    return resize_volume(*volume, Housekeeper(*volume, {}).cleaner(), bytes);
  }

  void set_member_size(uint64_t bytes) {
    for (const auto& drive : drives) {
      drive->memory.use_size(bytes);
    }
  }

  void grow_and_shrink_back() {
    put_file("first", 2 * kMiB);
    set_member_size(kLargeBytes);
    EXPECT_GT(unused_bytes(*volume), kLargeBytes / 2);
    EXPECT_GT(resize(std::nullopt).new_bytes, kLargeBytes - kMiB);
    put_file("ballast", 30 * kMiB);
    put_file("far", 2 * kMiB);
    EXPECT_TRUE(is_whole_on_each());
    expect_far_copies();

    volume->names().unlink(kRootInode, "ballast");
    files.erase("ballast");
    EXPECT_LE(resize(kMemberBytes).new_bytes, kMemberBytes);
    set_member_size(kMemberBytes);
    put_file("last", kMiB);
    array->member_set().clear_counts();  // writes the labels
    EXPECT_FALSE(array->degraded());
    EXPECT_TRUE(is_whole_on_each());
    expect_far_copies();
  }

  void expect_far_copies() {
    const TestDrives copies = copies_of(drives);
    for (const auto& copy : copies) {
      copy->discard({Sector{0}, kMiB / kSectorBytes});
      EXPECT_TRUE(is_whole_on({copy}));
    }
  }
};

TEST_F(MirrorResizing, GrowsAndShrinksWithItsFarLabels) {
  format_mirror(2);
  grow_and_shrink_back();
}

TEST_F(MirrorResizing, GrowsOntoAReplacementThatHasTracksOfItsOwn) {
  format_mirror(2);
  mount({drives[1]});
  drives[0] = blank("larger", 2 * kMemberBytes);
  begin_rebuild(*array, drives[0], [] {
    TrackMap tracks;
    tracks.append(TrackRun{Sector{0}, 281, 2 * kMemberBytes / kSectorBytes / 281});
    return tracks;
  });
  rebuild_member(*volume, drives[0], {});
  ASSERT_GT(array->member_set().label().members[0].plan.bytes, 0U);
  grow_and_shrink_back();
}

TEST_F(MirrorResizing, OneThatWasASingleDriveDoesToo) {
  drives = {blank("first"), blank("second")};
  format_volume(*drives[0], clock, {.seed = 1});
  make_mirror_of(*drives[0], clock);
  mount({drives[0]});
  finish_making_mirror(*array);
  rebuild_member(*volume, drives[1], {});
  grow_and_shrink_back();
}

TEST_F(MirrorResizing, RefusesWhatItCannotDo) {
  format_mirror(2);
  EXPECT_HOLDS(refusal_of([&] { resize(kMemberBytes + kMiB); }), "drive0: has only");
  EXPECT_HOLDS(refusal_of([&] { resize(kMiB); }), "its least size is");
  mount({drives[0]});
  EXPECT_HOLDS(refusal_of([&] { resize(std::nullopt); }), "rebuild it before resizing");

  volume.reset();
  create(3);
  format_volume(*array, clock, {.seed = 1});
  mount(drives);
  EXPECT_HOLDS(refusal_of([&] { resize(std::nullopt); }), "is RAID-5, which keeps its size");
}

TEST_F(MirrorResizing, ANewUuidPartsACopyFromItsArrayWhereverThePowerFails) {
  create(4);
  format_volume(*array, clock, {.seed = 1});
  mount(drives);
  put_file("kept", kBlockBytes);
  volume->close();
  volume.reset();
  const TestDrives original = copies_of(drives);

  std::vector<TestDrives> cuts;
  for (const auto& drive : drives) {
    drive->before_write = [&](const IoRequest&) { cuts.push_back(copies_of(drives)); };
  }
  const Uuid uuid{1, 2, 3};
  set_uuid(*array, clock, uuid);
  for (const TestDrives& cut : cuts) {
    ASSERT_FALSE(assembled(cut)->degraded());
    ASSERT_TRUE(is_whole_on(cut));
  }
  EXPECT_EQ(read_label(*drives[3])->array.uuid, uuid);
  EXPECT_HOLDS(refusal_of([&] { assembled({drives[0], drives[1], drives[2], original[3]}); }),
               "belongs to another array");
}

}  // namespace
}  // namespace tracklfs::test
