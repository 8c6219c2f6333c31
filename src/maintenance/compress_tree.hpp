// Compression for what is already stored: a file, or a directory with all that is below it. These
// are safe from any thread, and the files may be in use.
#pragma once

#include <functional>

#include "base/progress.hpp"
#include "lfs/volume.hpp"

namespace tracklfs::maintenance {

// Of the regular files, as du counts them.
struct TreeSpace {
  uint64_t files = 0;
  uint64_t compressed_files = 0;
  uint64_t uncompressed_bytes = 0;
  uint64_t stored_bytes = 0;
};

// It first writes back what is dirty. Progress counts files.
TreeSpace measure_tree(lfs::Volume& volume, InodeNumber top, const Progress& progress = {});

struct CompressRequest {
  std::optional<lfs::Compression> setting;  // for each directory and file
  bool rewrite = false;                     // stores each file anew, as its setting says
  std::function<void(InodeNumber)> note_change = [](InodeNumber) {};
  Progress progress;  // counts bytes that were rewritten
};

struct CompressResult {
  static constexpr size_t kMaxNamed = 20;

  uint64_t rewritten_files = 0;
  uint64_t immutable_files = 0;      // which stay as they are
  uint64_t damaged_files = 0;        // whose unreadable parts do
  std::vector<InodeNumber> damaged;  // the first of those
};

// Whatever ends it, what was done so far stays.
CompressResult compress_tree(lfs::Volume& volume, InodeNumber top, const CompressRequest& request);

}  // namespace tracklfs::maintenance
