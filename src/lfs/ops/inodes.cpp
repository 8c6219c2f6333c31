#include "lfs/ops/inodes.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "lfs/features.hpp"
#include "lfs/tables/contents.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/xattrs.hpp"

namespace tracklfs::lfs {
namespace {

bool access_time_is_due(const Stat& stat, AtimeMode mode, Timestamp now) {
  static constexpr int64_t kDaySeconds = 86400;
  if (mode == AtimeMode::kNever || (stat.flags & kNoAccessTime) != 0) {
    return false;
  }
  return mode == AtimeMode::kStrict || stat.atime <= stat.mtime || stat.atime <= stat.ctime ||
         stat.atime.seconds <= now.seconds - kDaySeconds;
}

bool is_live_file(InodeNumber number) {
  return snapshot_of(number) == 0 && number != kRootInode;
}

}  // namespace

Stat Inodes::stat(InodeNumber number) {
  return parts_.store.transact([&](const Transaction& tx) { return InodeReader(tx).stat(number); });
}

// Only new attributes can take space, and a truncation must work on a full volume.
Mutator::Admission Inodes::admission_for(InodeNumber number, const InodeChange& change) {
  if (!change.sets_xattr()) {
    return Mutator::Admission::kFreeing;
  }
  const bool repacks = parts_.store.transact([&](const Transaction& tx) {
    return only_repack_xattrs(InodeReader(tx).get(number), change.xattrs);
  });
  return repacks ? Mutator::Admission::kRepacking : Mutator::Admission::kOrdinary;
}

Stat Inodes::change(InodeNumber number, const InodeChange& change) {
  Stat result;
  mutator_.apply(
      admission_for(number, change),
      [&](const Transaction& tx) { return ChangeRecord{InodeReader(tx).id_of(number), change}; },
      [&](Irreversible& tx, const Operation&) {
        if (change.size == 0) {
          parts_.unsynced.edit(tx).forget_through(number, UINT64_MAX);
        }
        result = InodeReader(tx).stat(number);
      });
  return result;
}

void Inodes::set_flags(InodeNumber number, uint8_t flags) {
  mutator_.apply(Mutator::Admission::kFreeing, [&](const Transaction& tx) {
    return FlagsRecord{InodeReader(tx).id_of(number), flags};
  });
}

void Inodes::set_compression(InodeNumber number, Compression compression) {
  mutator_.apply(Mutator::Admission::kFreeing, [&](const Transaction& tx) {
    return CompressionRecord{InodeReader(tx).id_of(number), compression};
  });
}

bool Inodes::may_have_flags() {
  return parts_.store.transact(
      [&](const Transaction& tx) { return has_feature(tx, parts_, kFeatureFileFlags); });
}

std::vector<Xattr> Inodes::xattrs(InodeNumber number) {
  return parts_.store.transact(
      [&](const Transaction& tx) { return read_xattrs(tx, InodeReader(tx).copy_of(number)); });
}

bool Inodes::has_packed_xattrs(InodeNumber number) {
  return parts_.store.transact(
      [&](const Transaction& tx) { return InodeReader(tx).get(number).xattrs.is_inline(); });
}

std::string Inodes::read_link(InodeNumber number) {
  Stat stat;
  std::string target = parts_.store.transact([&](const Transaction& tx) {
    const InodeReader table(tx);
    const Inode inode = table.copy_of(number);
    if (!inode.is_symlink()) {
      fail(EINVAL);
    }
    const BlockRef block = load_block(tx, inode, {0});
    if (!block || inode.size > kMaxSymlinkBytes) {
      fail(EIO, "symbolic link {} is malformed", number.value);
    }
    stat = table.stat(number);
    return std::string(as_text(Bytes(*block).first(inode.size)));
  });
  note_access(stat);
  return target;
}

void Inodes::set_atime_mode(AtimeMode mode, bool of_directories) {
  atime_ = mode;
  directory_atime_ = of_directories;
}

void Inodes::note_access(const Stat& stat) {
  if (!mutator_.is_writable() || snapshot_of(stat.inode) != 0 ||
      (S_ISDIR(stat.mode) && !directory_atime_) ||
      !access_time_is_due(stat, atime_, parts_.clock.calendar())) {
    return;
  }
  try {
    mutator_.apply(Mutator::Admission::kOptional, [&](const Transaction&) {
      return AccessRecord{{stat.inode, stat.incarnation}};
    });
  } catch (const Error&) {
    return;  // the file has gone, or the volume has turned read-only; the read itself succeeded
  }
}

Stat Inodes::hold(InodeNumber number) {
  return parts_.store.transact([&](Irreversible& tx) {
    const Stat stat = InodeReader(tx).stat(number);
    if (stat.links == 0 && !references_.in(tx).contains(number.value)) {
      fail(ESTALE);
    }
    add_reference(tx, number);
    return stat;
  });
}

void Inodes::forget(InodeNumber number, uint64_t count) {
  const bool may_be_orphan = parts_.store.transact([&](Irreversible& tx) {
    auto& references = references_.edit(tx);
    const auto found = references.find(number.value);
    if (found == references.end()) {
      return false;
    }
    if (found->second.count > count) {
      found->second.count -= count;
      return false;
    }
    references.erase(found);
    return tx.totals().orphans > 0;
  });
  if (may_be_orphan) {
    free_if_unused(number);
  }
}

bool Inodes::has_orphans() {
  return parts_.store.transact([&](const Transaction& tx) { return tx.totals().orphans > 0; });
}

std::vector<InodeNumber> Inodes::orphans(size_t most) {
  return parts_.store.transact([&](const Transaction& tx) {
    std::vector<InodeNumber> found;
    most = mutator_.is_writable() ? std::min<size_t>(most, tx.totals().orphans) : 0;
    for (InodeNumber from; found.size() < most; from = found.back() + 1) {
      const std::optional<InodeNumber> orphan = InodeReader(tx).next_orphan(from);
      if (!orphan) {
        break;
      }
      found.push_back(*orphan);
    }
    return found;
  });
}

bool Inodes::is_referenced(InodeNumber number) {
  return parts_.store.transact(
      [&](const Transaction& tx) { return references_.in(tx).contains(number.value); });
}

std::optional<InodeNumber> Inodes::any_referenced() {
  return parts_.store.transact([&](const Transaction& tx) -> std::optional<InodeNumber> {
    for (const auto& [number, references] : references_.in(tx)) {
      if (is_live_file({number})) {
        return InodeNumber{number};
      }
    }
    return std::nullopt;
  });
}

void Inodes::add_reference(Irreversible& tx, InodeNumber number) {
  if (tx.snapshots().receive_base() != nullptr && is_live_file(number) && mutator_.is_writable()) {
    fail(EBUSY, "the volume is receiving a snapshot");
  }
  ++references_.edit(tx)[number.value].count;
}

bool Inodes::note_read(InodeNumber number) {
  return parts_.store.transact([&](Irreversible& tx) {
    auto& references = references_.edit(tx);
    const auto found = references.find(number.value);
    if (found == references.end() || found->second.was_read) {
      return false;
    }
    found->second.was_read = true;
    return true;
  });
}

bool Inodes::was_read(InodeNumber number) {
  return parts_.store.transact([&](const Transaction& tx) {
    const auto& references = references_.in(tx);
    const auto found = references.find(number.value);
    return found != references.end() && found->second.was_read;
  });
}

void Inodes::free_if_unused(InodeNumber number) {
  const auto is_unused = [&](const Transaction& tx) {
    return !references_.in(tx).contains(number.value) && InodeReader(tx).is_orphan(number);
  };
  try {
    if (!mutator_.is_writable() || !parts_.store.transact(is_unused)) {
      return;
    }
    mutator_.apply(
        Mutator::Admission::kFreeing,
        [&](const Transaction& tx) {
          if (!is_unused(tx)) {
            fail(ESTALE);  // another thread got there first
          }
          return DeleteRecord{InodeReader(tx).id_of(number)};
        },
        [&](Irreversible& tx, const Operation&) {
          parts_.unsynced.edit(tx).forget_through(number, UINT64_MAX);
        });
  } catch (const Error& error) {
    if (error.code() != ESTALE && error.code() != EROFS) {
      log(Severity::kWarning, "cannot free inode {} yet: {}", number.value, error.what());
    }
  }
}

void Inodes::free_all_orphans() {
  parts_.store.transact([&](Irreversible& tx) { references_.edit(tx).clear(); });
  InodeNumber from;
  while (const auto orphan = parts_.store.transact(
             [&](const Transaction& tx) { return InodeReader(tx).next_orphan(from); })) {
    free_if_unused(*orphan);
    from = *orphan + 1;
  }
}

}  // namespace tracklfs::lfs
