#pragma once

#include <functional>

#include "lfs/format/inode.hpp"
#include "lfs/health.hpp"
#include "lfs/log/log.hpp"
#include "lfs/log/space.hpp"

namespace tracklfs::lfs {

// Moves dirty blocks into the log, children before parents. An error would leave the state in
// memory unfit to be written, so it fails the volume.
class Placer {
 public:
  // What becomes of data that is to be compressed, but that the Packer has not seen yet.
  enum class Unexamined { kPlace, kLeave };

  Placer(UsageTable& usage, Log& log, const Space& space, Health& health);

  // Without one, all data but streams shares a head.
  void set_placement(Irreversible& /*tx*/, PlacementPolicy* placement) { placement_ = placement; }
  HeadId head_for(Irreversible& tx, const Arrival& arrival);

  // For the files that have no setting of their own. The volume must have the feature.
  void set_compression(Irreversible& /*tx*/, Compression compression) {
    compression_ = compression;
  }
  Compression compression_of(const Transaction& /*tx*/, const Inode& inode) const {
    return inode.compression.or_else(compression_);
  }

  // Data alone. The index nodes above it stay dirty.
  void place_data(Irreversible& tx, InodeNumber number);
  void place_all_data(Irreversible& tx, Unexamined unexamined = Unexamined::kPlace);

  // Places every dirty block, so that the state is a whole checkpoint. Returns the slot for that
  // record's copy in the log. The caller finishes the checkpoint, all within Health::run_or_fail().
  // `with_files_placed` may change the snapshot table, once the roots of the files are final.
  Log::Slot place_everything(Irreversible& tx, const std::function<void()>& with_files_placed);

 private:
  using InodeVisitor = std::function<void(InodeNumber, Inode&)>;
  using DirtyData = std::pair<Pointer*, Owner>;

  template <size_t kBytes, typename Visit>
  void visit_dirty(Irreversible& tx, TreeRoot<kBytes>& root, const Owner& owner,
                   const Visit& visit);
  template <typename Visit>
  void visit_dirty(Irreversible& tx, MutableEntries entries, const Owner& parent,
                   const Visit& visit);
  void visit_dirty_inodes(Irreversible& tx, const InodeVisitor& visit);

  void place_data_of(Irreversible& tx, InodeNumber number, Inode& inode, Unexamined unexamined);
  // These return false, and do nothing, if the first of `blocks` is better placed otherwise.
  bool place_cluster(Irreversible& tx, Inode& inode, std::span<const DirtyData> blocks,
                     HeadId head);
  bool place_short(Irreversible& tx, Inode& inode, const DirtyData& block, HeadId head);
  void place_packed(Irreversible& tx, Inode& inode, std::span<const DirtyData> blocks,
                    const Cluster& packed, HeadId head);
  void place(Irreversible& tx, Pointer& pointer, const Owner& owner, HeadId head);
  void place_in(Irreversible& tx, const Log::Slot& slot, Pointer& pointer, const Owner& owner);
  template <size_t kBytes>
  void place_tree(Irreversible& tx, TreeRoot<kBytes>& root, const Owner& tree,
                  Content leaves = Content::kMetadata);
  void place_metadata_of_files(Irreversible& tx);
  void place_tables(Irreversible& tx);
  std::deque<Log::Slot> reserve_for_usage_table(Irreversible& tx);

  UsageTable& usage_;
  Log& log_;
  const Space& space_;
  Health& health_;
  PlacementPolicy* placement_ = nullptr;
  Compression compression_;
};

}  // namespace tracklfs::lfs
