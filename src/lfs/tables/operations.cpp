#include "lfs/tables/operations.hpp"

#include <algorithm>

#include "lfs/log/placement_policy.hpp"
#include "lfs/tables/contents.hpp"
#include "lfs/tables/directory.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/xattrs.hpp"

namespace tracklfs::lfs {
namespace {

constexpr uint32_t kPermissionBits = 07777;

void check_new_inode(const NewInode& inode) {
  if (!is_valid_mode(inode.mode)) {
    fail(EINVAL);
  }
  if (S_ISLNK(inode.mode) && inode.symlink_target.empty()) {
    fail(ENOENT);
  }
  if (inode.symlink_target.size() > kMaxSymlinkBytes) {
    fail(ENAMETOOLONG);
  }
}

void check_range(uint64_t offset, uint64_t length) {
  if (offset > kMaxFileBytes || length > kMaxFileBytes - offset) {
    fail(EFBIG);
  }
}

class Applier {
 public:
  Applier(Transaction& tx, const Superblock& super, uint64_t features, Timestamp time)
      : tx_(tx), inodes_(tx), super_(super), features_(features), time_(DiskTime::of(time)) {}

  std::optional<InodeNumber> orphaned() const { return orphaned_; }

  void operator()(const CreateRecord& create) {
    const NewInode& wanted = create.inode;
    check_new_inode(wanted);
    const Inode* parent = inodes_.find(create.entry.directory);
    const Inode model = parent != nullptr ? *parent : Inode{};
    Inode& inode = inodes_.allocate(create.file);
    inode.mode = wanted.mode;
    inode.flags = static_cast<uint8_t>(model.flags & kInheritedFlags);
    if (inode.is_file() || inode.is_directory()) {
      inode.compression = model.compression;
    }
    inode.uid = wanted.uid;
    inode.gid = wanted.gid;
    inode.device = wanted.device;
    inode.atime = inode.mtime = inode.ctime = time_;
    if (super_.notes_birth_times()) {
      inode.btime = ShortTime::of(time_.value());
    }
    if (inode.is_symlink()) {
      inode.size = wanted.symlink_target.size();
      ContentsWriter(tx_, inode).patch(0, text_bytes(wanted.symlink_target));
    }
    if (!wanted.xattrs.empty()) {
      write_xattrs(tx_, inode, wanted.xattrs, features_);
    }
    if (create.entry.name.empty() && inode.is_file()) {
      inodes_.set_orphan(create.file.inode, true);
      return;
    }
    directory(create.entry).insert(create.entry.name, create.file.inode, inode.mode);
    inode.links = inode.is_directory() ? 2 : 1;
    adopt(create.entry.directory, inode);
  }

  void operator()(const LinkRecord& link) {
    Inode& inode = inodes_.edit(link.file);
    if (inode.is_directory()) {
      fail(EPERM);
    }
    directory(link.entry).insert(link.entry.name, link.file.inode, inode.mode);
    if (inode.links == 0) {
      inodes_.set_orphan(link.file.inode, false);
    }
    add_link(inode);
    inode.ctime = time_;
    adopt(link.entry.directory, inode);
  }

  void operator()(const UnlinkRecord& unlink) {
    DirectoryWriter parent = directory(unlink.entry);
    const InodeNumber target = require_entry(parent, unlink.entry.name);
    drop_name(unlink.entry.directory, target, unlink.directory);
    parent.erase(unlink.entry.name);
  }

  void operator()(const RenameRecord& rename) {
    DirectoryWriter from = directory(rename.from);
    DirectoryWriter to = directory(rename.to);
    const InodeNumber moved = require_entry(from, rename.from.name);
    const std::optional<BucketEntry> existing = to.find(rename.to.name);
    if (rename.mode == (existing ? RenameMode::kNoReplace : RenameMode::kExchange)) {
      fail(existing ? EEXIST : ENOENT);
    }
    if (existing && existing->inode == moved) {
      return;
    }
    const uint32_t mode = move(moved, rename.from.directory, rename.to.directory);
    if (!existing) {
      from.erase(rename.from.name);
      to.insert(rename.to.name, moved, mode);
      return;
    }
    to.retarget(rename.to.name, moved, mode);
    if (rename.mode == RenameMode::kExchange) {
      from.retarget(rename.from.name, existing->inode,
                    move(existing->inode, rename.to.directory, rename.from.directory));
    } else {
      drop_name(rename.to.directory, existing->inode, S_ISDIR(mode));
      from.erase(rename.from.name);
    }
  }

  void operator()(const DeleteRecord& deletion) {
    Inode& inode = inodes_.edit(deletion.file);
    if (inode.links > 0) {
      fail(EIO, "inode {} is listed as an orphan, but has a name", deletion.file.inode.value);
    }
    ContentsWriter(tx_, inode).resize(0);
    clear_xattrs(tx_, inode);
    inodes_.set_orphan(deletion.file.inode, false);
    inodes_.free(deletion.file.inode);
  }

  void operator()(const ChangeRecord& record) {
    const InodeChange& change = record.change;
    if (change.size) {
      check_range(*change.size, 0);
      Inode& file = edit_file(record.file);
      ContentsWriter(tx_, file).resize(*change.size);
      file.mtime = time_;
    }
    Inode& inode = inodes_.edit(record.file);
    inode.mode = (inode.mode & ~kPermissionBits) |
                 (change.permissions.value_or(inode.mode) & kPermissionBits);
    inode.uid = change.uid.value_or(inode.uid);
    inode.gid = change.gid.value_or(inode.gid);
    inode.atime = change.atime ? DiskTime::of(*change.atime) : inode.atime;
    inode.mtime = change.mtime ? DiskTime::of(*change.mtime) : inode.mtime;
    inode.ctime = time_;
    if (!change.xattrs.empty()) {
      edit_xattrs(tx_, inode, change.xattrs, features_);
    }
  }

  void operator()(const AccessRecord& access) { inodes_.edit(access.file).atime = time_; }

  void operator()(const RangeRecord& range) {
    check_range(range.offset, range.length);
    if (range.reserve && range.length > kMaxReservationBytes) {
      fail(EINVAL);
    }
    Inode& inode = edit_file(range.file);
    ContentsWriter contents(tx_, inode);
    const uint64_t end = range.offset + range.length;
    if (range.zero) {
      contents.punch(range.offset, end);
    }
    if (range.reserve) {
      contents.reserve(block_at(range.offset), block_at(round_up(end, kBlockBytes)));
    }
    if (!range.keep_size) {
      inode.size = std::max<uint64_t>(inode.size, end);
    }
    inode.mtime = inode.ctime = time_;
  }

  void operator()(const DataRecord& data) {
    check_range(data.size, 0);
    Inode& inode = edit_file(data.file);
    inode.size = std::max<uint64_t>(inode.size, data.size);
    inode.mtime = DiskTime::of(data.mtime);
    inode.ctime = DiskTime::of(std::max(inode.ctime.value(), time_.value()));
    const BlockIndex end = block_at(round_up(inode.size, kBlockBytes));
    ContentsWriter contents(tx_, inode);
    for (const ImmediateWrite& immediate : data.immediate) {
      if (immediate.index >= end || immediate.bytes.size() > kBlockBytes) {
        fail(EIO, "a data record is malformed");
      }
      if (immediate.index.value == 0 && contents.put_inline(text_bytes(immediate.bytes))) {
        continue;
      }
      auto block = std::make_shared<Block>();
      copy_bytes(*block, text_bytes(immediate.bytes));
      contents.put(immediate.index, std::move(block));
    }
    for (const IndirectWrite& indirect : data.indirect) {
      if (indirect.index >= end || !indirect.pointer.is_stored() ||
          !Location::of(indirect.pointer).has_valid_length()) {
        fail(EIO, "a data record is malformed");
      }
      // A commit made during a checkpoint may repeat what that holds. If a snapshot shares the
      // block, an earlier record may have put an equal copy in its place, and it must stay dead.
      if (tx_.is_shared(indirect.pointer) ||
          TreeReader(tx_, inode.contents).find(indirect.index) == indirect.pointer) {
        continue;
      }
      if (!indirect.pointer.is_compressed() ||
          TreeReader(tx_, inode.contents).members(indirect.index, indirect.pointer).none()) {
        tx_.claim(indirect.pointer.extent(), static_cast<uint8_t>(HeadId::kFirstData));
      }
      contents.set(indirect.index, indirect.pointer);
    }
  }

  void operator()(const FlagsRecord& record) {
    if ((record.flags & ~kKnownFlags) != 0) {
      fail(EOPNOTSUPP);
    }
    Inode& inode = inodes_.edit(record.file);
    inode.flags = record.flags;
    inode.ctime = time_;
  }

  void operator()(const WhiteoutRecord& whiteout) {
    (*this)(whiteout.rename);
    (*this)(CreateRecord{
        whiteout.rename.from, whiteout.file, {S_IFCHR, whiteout.owners.uid, whiteout.owners.gid}});
  }

  void operator()(const CompressionRecord& record) {
    Inode& inode = inodes_.edit(record.file);
    if (!record.compression.is_valid() || !(inode.is_file() || inode.is_directory())) {
      fail(EINVAL);
    }
    inode.compression = record.compression;
    inode.ctime = time_;
  }

 private:
  Inode& edit_file(FileId file) {
    Inode& inode = inodes_.edit(file);
    require_file(inode);
    return inode;
  }

  // The directory in which `entry` is about to change.
  DirectoryWriter directory(const EntryName& entry) {
    check_name(entry.name);
    Inode& inode = inodes_.edit(entry.directory);
    const DirectoryWriter writer(tx_, inode, super_.hash_seed);
    if (inode.links == 0) {
      fail(ENOENT);
    }
    inode.mtime = inode.ctime = time_;
    return writer;
  }

  static InodeNumber require_entry(const DirectoryReader& directory, std::string_view name) {
    const std::optional<BucketEntry> entry = directory.find(name);
    if (!entry) {
      fail(ENOENT);
    }
    return entry->inode;
  }

  static void add_link(Inode& inode) {
    if (inode.links >= kMaxLinks) {
      fail(EMLINK);
    }
    ++inode.links;
  }

  void adopt(InodeNumber parent, Inode& child) {
    child.parent = parent.value;
    if (child.is_directory()) {
      add_link(inodes_.edit(parent));
    }
  }

  void drop_name(InodeNumber parent, InodeNumber number, bool expect_directory) {
    Inode& inode = inodes_.edit(number);
    if (inode.is_directory() != expect_directory) {
      fail(expect_directory ? ENOTDIR : EISDIR);
    }
    if (expect_directory) {
      if (inode.size > 0) {
        fail(ENOTEMPTY);
      }
      --inodes_.edit(parent).links;
    }
    inode.links = expect_directory || inode.links == 0 ? 0 : inode.links - 1;
    inode.ctime = time_;
    if (inode.links == 0) {
      inodes_.set_orphan(number, true);
      orphaned_ = number;
    }
  }

  // Returns its mode.
  uint32_t move(InodeNumber number, InodeNumber from, InodeNumber to) {
    Inode& inode = inodes_.edit(number);
    if (inode.is_directory()) {
      require_outside(to, number);
      --inodes_.edit(from).links;
    }
    adopt(to, inode);
    inode.ctime = time_;
    return inode.mode;
  }

  void require_outside(InodeNumber directory, InodeNumber ancestor) const {
    static constexpr unsigned kDeepest = 1 << 20;  // only damage makes a cycle
    for (unsigned depth = 0; directory != kRootInode; ++depth) {
      if (directory == ancestor || depth == kDeepest) {
        fail(directory == ancestor ? EINVAL : ELOOP);
      }
      directory = {inodes_.get(directory).parent};
    }
  }

  Transaction& tx_;
  InodeTable inodes_;
  const Superblock& super_;
  const uint64_t features_;
  const DiskTime time_;
  std::optional<InodeNumber> orphaned_;
};

}  // namespace

bool is_valid_mode(uint32_t mode) {
  static constexpr std::array<uint32_t, 7> kTypes{S_IFREG, S_IFDIR, S_IFLNK, S_IFCHR,
                                                  S_IFBLK, S_IFIFO, S_IFSOCK};
  return std::ranges::count(kTypes, mode & ~kPermissionBits) > 0;
}

bool is_valid_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNameBytes && name != "." && name != ".." &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

void check_name(std::string_view name) {
  if (!is_valid_name(name)) {
    fail(name.size() > kMaxNameBytes ? ENAMETOOLONG : EINVAL);
  }
}

std::optional<InodeNumber> apply_record(Transaction& tx, const Superblock& super,
                                        const Record& record) {
  return apply_record(tx, super, record, super.incompatible_features);
}

std::optional<InodeNumber> apply_record(Transaction& tx, const Superblock& super,
                                        const Record& record, uint64_t features) {
  Applier applier(tx, super, features, record.time);
  std::visit(applier, record.operation);
  return applier.orphaned();
}

}  // namespace tracklfs::lfs
