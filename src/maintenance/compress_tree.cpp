#include "maintenance/compress_tree.hpp"

#include "base/error.hpp"
#include "base/printable.hpp"
#include "maintenance/file_walk.hpp"

namespace tracklfs::maintenance {
namespace {

// Clusters that have lost most of their blocks take more than the rest would.
bool holds_compressed_data(const lfs::Stat& file) {
  return file.sectors != file.blocks * kSectorsPerBlock;
}

void write_back_everything(lfs::Volume& volume) {
  const std::lock_guard still_writable(volume.upkeep_mutex());
  if (volume.is_writable()) {
    volume.checkpoint(lfs::CheckpointReason::kRequest);
  }
}

class TreeCompressor {
 public:
  TreeCompressor(lfs::Volume& volume, const CompressRequest& request)
      : volume_(volume), request_(request) {}

  CompressResult run(InodeNumber top) {
    const lfs::Stat stat = volume_.inodes().stat(top);
    total_bytes_ = S_ISREG(stat.mode) ? stat.size : 0;
    walk_files(volume_, top, [this](const lfs::Stat& each) {
      visit(each);
      return report();
    });
    write_back_everything(volume_);
    return result_;
  }

 private:
  static constexpr uint64_t kBytesAtOnce = kMiB;

  bool report() {
    stopped_ = stopped_ || !carry_on(request_.progress, done_bytes_,
                                     total_bytes_ == 0 ? 0 : std::max(total_bytes_, done_bytes_));
    return !stopped_;
  }

  void visit(const lfs::Stat& stat) {
    const lfs::Compression setting = request_.setting.value_or(stat.compression);
    const lfs::Compression method = setting.or_else(volume_.compression());
    // What an earlier mount has compressed is not unpacked unless somebody has said so.
    const bool unpacks = (request_.setting || method.is_set()) && holds_compressed_data(stat);
    const bool rewrites =
        request_.rewrite && S_ISREG(stat.mode) && stat.size > 0 && (method.is_on() || unpacks);
    if (setting == stat.compression && !rewrites) {
      return;
    }
    if ((stat.flags & lfs::kImmutable) != 0) {
      ++result_.immutable_files;
      return;
    }
    try {
      if (setting != stat.compression) {
        volume_.inodes().set_compression(stat.inode, setting);
      }
      if (rewrites) {
        rewrite(stat);
      }
    } catch (const Error& error) {
      request_.note_change(stat.inode);
      if (error.code() != ENOSPC) {
        throw;
      }
      fail(ENOSPC, "{}: no space is left to convert it{}; what was done so far stays",
           printable(volume_.names().path_of(stat.inode)),
           volume_.has_snapshots() ? ", since snapshots keep the old blocks" : "");
    }
    request_.note_change(stat.inode);
  }

  void rewrite(const lfs::Stat& file) {
    bool damaged = false;
    for (uint64_t offset = 0; offset < file.size && report(); offset += kBytesAtOnce) {
      const std::optional<uint64_t> data = volume_.files().seek_data(file.inode, offset);
      if (!data) {
        break;
      }
      offset = round_down(*data, kBytesAtOnce);
      try {
        volume_.files().rewrite(file.inode, offset, kBytesAtOnce);
      } catch (const Error& error) {
        if (error.code() != EIO || volume_.health().failed()) {
          throw;
        }
        damaged = true;
      }
      done_bytes_ += std::min(kBytesAtOnce, file.size - std::min(offset, file.size));
    }
    ++result_.rewritten_files;
    if (damaged && ++result_.damaged_files <= CompressResult::kMaxNamed) {
      result_.damaged.push_back(file.inode);
    }
  }

  lfs::Volume& volume_;
  const CompressRequest& request_;
  CompressResult result_;
  uint64_t done_bytes_ = 0;
  uint64_t total_bytes_ = 0;
  bool stopped_ = false;
};

}  // namespace

TreeSpace measure_tree(lfs::Volume& volume, InodeNumber top, const Progress& progress) {
  write_back_everything(volume);
  TreeSpace space;
  walk_files(volume, top, [&](const lfs::Stat& stat) {
    if (S_ISREG(stat.mode)) {
      ++space.files;
      space.compressed_files += holds_compressed_data(stat) ? 1 : 0;
      space.uncompressed_bytes += stat.blocks * kBlockBytes;
      space.stored_bytes += stat.sectors * kSectorBytes;
    }
    return carry_on(progress, space.files, 0);
  });
  return space;
}

CompressResult compress_tree(lfs::Volume& volume, InodeNumber top, const CompressRequest& request) {
  return TreeCompressor(volume, request).run(top);
}

}  // namespace tracklfs::maintenance
