#include <set>

#include "crash_simulator/model.hpp"
#include "lfs/volume.hpp"

namespace lfs {
namespace {

class Looker {
 public:
  Looker(Volume& volume, bool tolerant) : volume_(volume), tolerant_(tolerant) {}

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
        read_file(sighting);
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
      if (!tolerant_) {
        throw;
      }
      return false;
    }
  }

 private:
  static constexpr uint64_t kReadBytes = 16 * kBlockBytes;
  static constexpr uint64_t kMostTolerantReads = 80;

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

  void read_file(Sighting& file) {
    uint64_t offset = 0;
    uint64_t reads = 0;
    while (const std::optional<uint64_t> data =
               volume_.files().seek_data(file.stat.inode, offset)) {
      // A lost or forged part of a sparse file may be vast.
      if (tolerant_ && ++reads > kMostTolerantReads) {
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
  const bool tolerant_;
  std::set<InodeNumber> directories_;
  std::vector<std::byte> buffer_ = std::vector<std::byte>(kReadBytes);
};

}  // namespace

Sightings look_at(Volume& volume, bool tolerant) {
  Sightings seen;
  Looker looker(volume, tolerant);
  looker.attempt([&] { looker.look("", volume.inodes().stat(kRootInode), seen); });
  return seen;
}

}  // namespace lfs
