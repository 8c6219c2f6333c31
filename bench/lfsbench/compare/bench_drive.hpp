#pragma once

#include <optional>

#include "cli/scratch_folder.hpp"
#include "lfsbench/compare/scratch_drive.hpp"
#include "lfsbench/compare/settings.hpp"

namespace tracklfs::bench {

// The block device on which every file system takes its turn: a loop device on a scratch image,
// the same over a served drive, or the user's own.
class BenchDrive {
 public:
  explicit BenchDrive(const CompareSettings& settings);

  const std::string& path() const { return path_; }
  const std::string& description() const { return description_; }
  uint64_t size_bytes() const { return size_bytes_; }
  // For files that are not under test.
  const cli::ScratchFolder& scratch() const { return scratch_; }

  // What mklfs takes as --geometry. The first call probes.
  const std::string& geometry();
  // A second scratch drive like the first, for a journal. The first call makes it.
  const std::string& journal_path();
  void drop_cached_pages() const;

 private:
  CompareSettings settings_;
  cli::ScratchFolder scratch_;
  std::optional<ScratchDrive> drive_;
  std::optional<ScratchDrive> journal_drive_;
  std::string path_;
  std::string description_;
  uint64_t size_bytes_ = 0;
  std::string geometry_;
};

}  // namespace tracklfs::bench
