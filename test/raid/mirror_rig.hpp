// A mirror of drives in memory, and a volume on it.
#pragma once

#include <sys/stat.h>

#include "check/check.hpp"
#include "lfs/mkfs.hpp"
#include "lfs/volume.hpp"
#include "raid/array_rig.hpp"
#include "raid/copies.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {

class MirrorRig : public ArrayRig {
 protected:
  // Each member's tracks are a quarter longer than the last one's, as on another model.
  void create_mirror(size_t members, uint64_t bytes = kMemberBytes) {
    volume.reset();
    drives.clear();
    std::vector<NewMember> joining;
    for (size_t member = 0; member < members; ++member) {
      const uint64_t track = 256 + 67 * member;
      drives.push_back(blank(fmt::format("drive{}", member), bytes + member * bytes / 2));
      TrackMap tracks;
      tracks.append(TrackRun{Sector{0}, track, drives.back()->info().whole().sectors / track});
      joining.push_back({drives.back(), tracks});
    }
    array = create_array(plan_array(
        joining, {.mirrored_bytes = kMirroredBytes, .seed = 1, .level = Level::kMirror}));
  }

  Sector place_on(size_t member, Sector sector) const {
    return copy_on(array->member_set(), member, {sector, 1}).front().start;
  }

  void format_mirror(size_t members, uint64_t bytes = kMemberBytes) {
    files.clear();
    create_mirror(members, bytes);
    format_volume(*array, clock, {.seed = 1});
    mount(drives);
  }

  // The volume that was mounted crashes.
  void mount(const TestDrives& named, bool read_only = false) {
    volume.reset();
    array = assembled(named, true);
    array->set_repairing(!read_only);
    volume.emplace(*array, clock, VolumeOptions{.read_only = read_only, .seed = 1});
  }

  // Synced.
  void put_file(const std::string& name, size_t bytes) {
    files[name] = seeded_text(++texts_, bytes);
    const std::optional<Stat> old = volume->names().lookup(kRootInode, name);
    const InodeNumber inode =
        (old ? *old : volume->names().create(kRootInode, name, {.mode = S_IFREG | 0644})).inode;
    volume->files().write(inode, 0, text_bytes(files[name]));
    volume->syncer().sync_file(inode);
    volume->inodes().forget(inode, 1);
  }

  // Whether copies of these drives pass the checker, and hold every file.
  testing::AssertionResult is_whole_on(const TestDrives& named) {
    const std::unique_ptr<Array> part = assembled(copies_of(named), true);
    if (const CheckReport report = check_volume(*part, clock, {}); !report.clean()) {
      return testing::AssertionFailure() << report.text();
    }
    Volume opened(*part, clock, {.read_only = true});
    for (const auto& [name, contents] : files) {
      const std::optional<Stat> stat = opened.names().lookup(kRootInode, name);
      std::string found(stat ? stat->size : 0, '\0');
      if (stat) {
        opened.files().read(stat->inode, 0, std::as_writable_bytes(std::span(found)));
      }
      if (found != contents) {
        return testing::AssertionFailure() << name << " is wrong";
      }
    }
    return testing::AssertionSuccess();
  }

  testing::AssertionResult is_whole_on_each() {
    for (const auto& drive : drives) {
      if (testing::AssertionResult result = is_whole_on({drive}); !result) {
        return result << " on " << drive->info().name;
      }
    }
    return testing::AssertionSuccess();
  }

  VirtualClock clock;
  std::optional<Volume> volume;
  std::map<std::string, std::string> files;

 private:
  uint64_t texts_ = 0;
};

}  // namespace tracklfs::test
