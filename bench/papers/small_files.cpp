// Schindler et al., "Track-aligned Extents", section 5.3: PostMark's transactions, in virtual time.
#include <sys/stat.h>

#include "base/random.hpp"
#include "lfs/volume.hpp"
#include "papers/experiments.hpp"
#include "papers/testbed.hpp"

namespace tracklfs::papers {
namespace {

constexpr uint64_t kSmallestMailBytes = 5'000;
constexpr uint64_t kLargestMailBytes = 10'000;

class MailPool {
 public:
  MailPool(uint64_t files, std::optional<uint64_t> segment_bytes)
      : testbed_({.model = "atlas10k",
                  .size_bytes = 512 * kMiB,
                  .cache_bytes = 8 * kMiB,
                  .segment_bytes = segment_bytes}) {
    while (files_.size() < files) {
      create();
    }
    testbed_.remount();
  }

  // Each reads a file or appends to one, and then creates a file or deletes one.
  double transactions_per_second(uint64_t transactions) {
    const TimePoint began = testbed_.now();
    for (uint64_t count = 0; count < transactions; ++count) {
      random_.chance(0.5) ? testbed_.read(pick().inode, 0, kLargestMailBytes) : append(pick());
      random_.chance(0.5) || files_.size() == 1 ? create() : remove(pick());
    }
    testbed_.volume().syncer().sync_all();
    return ratio(transactions, to_seconds(testbed_.now() - began));
  }

 private:
  struct File {
    std::string name;
    InodeNumber inode;
    uint64_t size = 0;
  };

  File& pick() { return files_[random_.below(files_.size())]; }

  void create() {
    const std::string name = std::to_string(created_++);
    files_.push_back({name, testbed_.create(lfs::kRootInode, name, S_IFREG),
                      random_.between(kSmallestMailBytes, kLargestMailBytes)});
    testbed_.write(files_.back().inode, 0, files_.back().size);
  }

  void append(File& file) {
    const uint64_t length = random_.between(0, kLargestMailBytes - file.size);
    testbed_.write(file.inode, file.size, length);
    file.size += length;
  }

  void remove(File& file) {
    testbed_.volume().names().unlink(lfs::kRootInode, file.name);
    std::swap(file, files_.back());
    files_.pop_back();
  }

  Testbed testbed_;
  std::vector<File> files_;
  uint64_t created_ = 0;
  Random random_{1};
};

}  // namespace

Findings measure_small_files(uint64_t files) {
  const double aligned = MailPool(files, std::nullopt).transactions_per_second(2 * files);
  const double fixed = MailPool(files, kMiB).transactions_per_second(2 * files);
  return {{{"unaligned", 53, fixed, "transactions/s"},
           {"aligned", 55, aligned, "transactions/s"},
           {"gain", 4, percent_more(aligned, fixed), "%"}}};
}

}  // namespace tracklfs::papers
