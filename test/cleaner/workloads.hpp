#pragma once

#include "cleaner/write_cost.hpp"
#include "lfs/store/tree.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/test_volume.hpp"

namespace tracklfs::test {

// One file whose every block says which it is and how often it has been written.
class StampedFile {
 public:
  StampedFile(TestVolume& disk, const std::string& name, uint64_t blocks)
      : disk_(disk), inode_(disk.create(name)), versions_(blocks) {
    for (uint64_t index = 0; index < blocks; ++index) {
      overwrite(index);
    }
  }
  // Fills `share` of the segments.
  StampedFile(TestVolume& disk, double share)
      : StampedFile(disk, "stamped",
                    static_cast<uint64_t>(
                        share * ratio(disk.totals().segment_sectors.value(), kSectorsPerBlock))) {}

  InodeNumber inode() const { return inode_; }
  uint64_t blocks() const { return versions_.size(); }

  void overwrite(uint64_t index) {
    ++versions_[index];
    disk_.write(inode_, index * kBlockBytes, contents(index));
    if (++writes_ % 16 == 0) {
      disk_.housekeeper->step();
    }
  }

  // `hot_share` of the writes go to every tenth block. Returns what they cost.
  WriteCost overwrite_at_random(double times, double hot_share = 0) {
    const CostTotals before = disk_.cost();
    for (auto left = static_cast<uint64_t>(times * static_cast<double>(blocks())); left > 0;
         --left) {
      overwrite(random_.chance(hot_share) ? random_.below(blocks() / 10) * 10
                                          : random_.below(blocks()));
    }
    return write_cost_of(cost_between(before, disk_.cost()));
  }

  bool is_right(uint64_t index) {
    return disk_.read(inode_, index * kBlockBytes, kBlockBytes) == contents(index);
  }
  bool is_all_right() {
    for (uint64_t index = 0; index < blocks(); ++index) {
      if (!is_right(index)) {
        return false;
      }
    }
    return true;
  }

  Sector place_of(uint64_t index) {
    Store& store = disk_.parts().store;
    return store.transact([&](const Transaction& tx) {
      return tx.locate(TreeReader(tx, InodeReader(tx).get(inode_).contents).find({index})).start();
    });
  }

 private:
  std::string contents(uint64_t index) const {
    std::string text = fmt::format("block {} version {}", index, versions_[index]);
    text.resize(kBlockBytes, '.');
    return text;
  }

  TestVolume& disk_;
  InodeNumber inode_;
  std::vector<uint32_t> versions_;
  uint64_t writes_ = 0;
  Random random_{7};
};

}  // namespace tracklfs::test
