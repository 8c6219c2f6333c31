#include <set>

#include "base/crc32c.hpp"
#include "crash_simulator/model.hpp"
#include "lfs/tables/contents.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/volume.hpp"

namespace tracklfs::test {
namespace {

class Looker {
 public:
  enum class Manner { kStrict, kTolerant, kByChecksum };

  Looker(Volume& volume, Manner manner) : volume_(volume), manner_(manner) {}

  void look(const std::string& path, const Stat& stat, Sightings& seen) {
    Sighting& sighting = seen[path] = {stat};
    sighting.whole &= attempt([&] {
      for (Xattr& xattr : volume_.inodes().xattrs(stat.inode)) {
        sighting.xattrs[xattr.name] = std::move(xattr.value);
      }
    });
    sighting.whole &= attempt([&] {
      if (S_ISLNK(stat.mode)) {
        sighting.symlink_target = volume_.inodes().read_link(stat.inode);
      } else if (S_ISREG(stat.mode)) {
        manner_ == Manner::kByChecksum ? read_pointers(sighting) : read_file(sighting);
      } else if (S_ISDIR(stat.mode)) {
        list(path, sighting, seen);
      }
    });
  }

  template <typename Step>
  bool attempt(const Step& step) const {
    try {
      step();
      return true;
    } catch (const Error&) {
      if (manner_ != Manner::kTolerant) {
        throw;
      }
      return false;
    }
  }

 private:
  static constexpr uint64_t kReadBytes = 16 * kBlockBytes;
  static constexpr uint64_t kMaxTolerantReads = 80;

  void list(const std::string& path, Sighting& directory, Sightings& seen) {
    const InodeNumber number = directory.stat.inode;
    if (!directories_.insert(number).second) {
      fail(ELOOP, "{} is a second name for a directory", path);
    }
    for (const DirectoryEntry& entry : volume_.names().list(number, 0, SIZE_MAX)) {
      if (entry.name == "." || entry.name == "..") {
        continue;
      }
      directory.whole &= attempt([&] {
        const std::optional<Stat> stat = volume_.names().lookup(number, entry.name);
        if (!stat) {
          fail(ENOENT, "{}/{} is listed, and cannot be looked up", path, entry.name);
        }
        look(path + "/" + entry.name, *stat, seen);
        volume_.inodes().forget(stat->inode, 1);
      });
    }
  }

  void read_blocks(Sighting& file, uint64_t offset, uint64_t length) {
    const MutableBytes bytes = MutableBytes(buffer_).first(length);
    const size_t read = volume_.files().read(file.stat.inode, offset, bytes);
    zero_bytes(bytes.subspan(read, round_up(read, kBlockBytes) - read));
    for (uint64_t done = 0; done < read; done += kBlockBytes) {
      if (const uint32_t digest = digest_of(bytes.subspan(done, kBlockBytes)); digest != 0) {
        file.digests[block_at(offset + done)] = digest;
      }
    }
  }

  void read_pointers(Sighting& file) {
    static const uint32_t kOfZeros = crc32c(Block{});
    Store& store = parts_for_testing(volume_).store;
    std::optional index = BlockIndex{0};  // a miss resumes here
    store.transact([&](const Transaction& tx) {
      const Inode& inode = InodeReader(tx).get(file.stat.inode);
      const TreeReader tree(tx, inode.contents);
      for (; index; index = tree.next_present(*index + 1)) {
        auto [block, pointer, location] = find_block(tx, inode, *index);
        if (pointer.is_packed()) {
          block = tx.read_packed(pointer, *index);
        }
        const uint32_t checksum = block ? crc32c(*block) : pointer.checksum.value();
        if ((block || pointer.has_contents()) && checksum != kOfZeros) {
          file.digests.emplace_hint(file.digests.end(), *index, digest_from(checksum));
        }
      }
    });
  }

  void read_file(Sighting& file) {
    uint64_t offset = 0;
    uint64_t reads = 0;
    while (const std::optional<uint64_t> data =
               volume_.files().seek_data(file.stat.inode, offset)) {
      // A lost or forged part of a sparse file may be vast.
      if (manner_ == Manner::kTolerant && ++reads > kMaxTolerantReads) {
        fail(EIO);
      }
      offset = *data + kReadBytes;
      if (attempt([&] { read_blocks(file, *data, kReadBytes); })) {
        continue;
      }
      for (uint64_t at = *data; at < offset; at += kBlockBytes) {
        if (!attempt([&] { read_blocks(file, at, kBlockBytes); })) {
          file.digests[block_at(at)] = kUnreadable;
        }
      }
    }
  }

  Volume& volume_;
  const Manner manner_;
  std::set<InodeNumber> directories_;
  std::vector<std::byte> buffer_ = std::vector<std::byte>(kReadBytes);
};

Sightings look_from_root(Volume& volume, Looker::Manner manner, InodeNumber root = kRootInode) {
  Sightings seen;
  Looker looker(volume, manner);
  looker.attempt([&] { looker.look("", volume.inodes().stat(root), seen); });
  return seen;
}

}  // namespace

Sightings look_at(Volume& volume, bool tolerant) {
  return look_from_root(volume, tolerant ? Looker::Manner::kTolerant : Looker::Manner::kStrict);
}

Sightings look_at_checksums(Volume& volume) {
  return look_from_root(volume, Looker::Manner::kByChecksum);
}

Sightings look_at_snapshot(Volume& volume, std::string_view name, bool tolerant) {
  return look_from_root(volume, tolerant ? Looker::Manner::kTolerant : Looker::Manner::kStrict,
                        volume.snapshots().find(name).root);
}

SnapshotSightings look_at_snapshots(Volume& volume, bool by_checksums) {
  const auto manner = by_checksums ? Looker::Manner::kByChecksum : Looker::Manner::kStrict;
  SnapshotSightings seen;
  for (const SnapshotInfo& snapshot : volume.snapshots().list()) {
    seen[snapshot.name] = look_from_root(volume, manner, snapshot.root);
  }
  return seen;
}

}  // namespace tracklfs::test
