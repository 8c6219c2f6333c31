#include "lfs/ops/protection.hpp"

#include "lfs/tables/directory.hpp"
#include "lfs/tables/inode_table.hpp"

namespace tracklfs::lfs {
namespace {

void refuse_if_flagged(const Inode& inode, uint8_t flags) {
  if ((inode.flags & flags) != 0) {
    fail(EPERM);
  }
}

class FlagCheck {
 public:
  FlagCheck(const Transaction& tx, uint64_t hash_seed)
      : tx_(tx), inodes_(tx), hash_seed_(hash_seed) {}

  void operator()(const CreateRecord& create) const { check_new_name(create.entry); }

  void operator()(const LinkRecord& link) const {
    check_new_name(link.entry);
    refuse_if_flagged(inodes_.get(link.file), kProtectingFlags);
  }

  void operator()(const UnlinkRecord& unlink) const { check_lost_name(unlink.entry); }

  void operator()(const RenameRecord& rename) const {
    check_lost_name(rename.from);
    check_new_name(rename.to);
    check_lost_name(rename.to);
  }

  void operator()(const WhiteoutRecord& whiteout) const { (*this)(whiteout.rename); }

  void operator()(const ChangeRecord& record) const {
    refuse_if_flagged(inodes_.get(record.file),
                      record.change.like_a_write ? kImmutable : kProtectingFlags);
  }

  void operator()(const RangeRecord& range) const {
    refuse_if_flagged(inodes_.get(range.file), range.zero ? kProtectingFlags : kImmutable);
  }

  void operator()(const FlagsRecord& record) const {
    refuse_if_flagged(inodes_.get(record.file), record.flags & kImmutable);
  }

  void operator()(const CompressionRecord& record) const {
    refuse_if_flagged(inodes_.get(record.file), kImmutable);
  }

  void operator()(const auto& /*record*/) const {}

 private:
  void check_new_name(const EntryName& entry) const {
    refuse_if_flagged(inodes_.get(entry.directory), kImmutable);
  }

  void check_lost_name(const EntryName& entry) const {
    const Inode& directory = inodes_.get(entry.directory);
    if (const auto found = DirectoryReader(tx_, directory, hash_seed_).find(entry.name)) {
      refuse_if_flagged(directory, kProtectingFlags);
      refuse_if_flagged(inodes_.get(in_snapshot(snapshot_of(entry.directory), found->inode)),
                        kProtectingFlags);
    }
  }

  const Transaction& tx_;
  const InodeReader inodes_;
  const uint64_t hash_seed_;
};

}  // namespace

void require_flags_allow(const Transaction& tx, uint64_t hash_seed, const Operation& operation) {
  std::visit(FlagCheck(tx, hash_seed), operation);
}

void require_flags_allow_write(const Inode& file, uint64_t offset) {
  refuse_if_flagged(file, offset == file.size ? kImmutable : kProtectingFlags);
}

}  // namespace tracklfs::lfs
