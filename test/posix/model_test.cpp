// Random reads and writes through the kernel's cache, mappings and direct I/O, against a model, on
// a volume that is always about to be full.
#include <algorithm>
#include <array>
#include <bitset>
#include <list>

#include "base/aligned_buffer.hpp"
#include "base/random.hpp"
#include "posix/full_fixture.hpp"
#include "support/effort.hpp"

namespace tracklfs::test {
namespace {

constexpr size_t kModelBlocks = 24;
constexpr size_t kModelBytes = kModelBlocks * kBlockBytes;
constexpr size_t kBytesInInode = 128;

struct Outcomes {
  unsigned refused_writes = 0;
  unsigned short_writes = 0;
  unsigned refused_direct_writes = 0;
  unsigned lost_stores = 0;
};

// An open file, and what it must hold.
class ModelledFile {
 public:
  ModelledFile(std::string path, Random& random, Outcomes& outcomes)
      : path_(std::move(path)), random_(random), outcomes_(outcomes) {
    open();
  }

  void open() {
    cached_ = FileDescriptor::open(path_, O_RDWR | O_CREAT);
    direct_ = FileDescriptor::open(path_, O_RDWR | O_DIRECT);
    mapping_.emplace(cached_, kModelBytes);
  }

  void sync_and_close() {
    ASSERT_EQ(errno_of(fsync(cached_.get())), 0);
    mapping_.reset();
    cached_ = {};
    direct_ = {};
  }

  void step() {
    static constexpr std::array kSteps{&ModelledFile::write,        &ModelledFile::write,
                                       &ModelledFile::write_direct, &ModelledFile::store,
                                       &ModelledFile::store,        &ModelledFile::resize,
                                       &ModelledFile::zero};
    (this->*kSteps[random_.below(kSteps.size())])(pick_range());
  }

  // Reading brings the pages into the cache, so it is not always done.
  void check() {
    ASSERT_TRUE(read(cached_) == bytes_);
    ASSERT_TRUE(mapping_->load(bytes_.size()) == bytes_);
    if (random_.chance(0.5)) {
      ASSERT_TRUE(read(direct_) == bytes_);
    }
    if (random_.chance(0.3)) {
      posix_fadvise(cached_.get(), 0, 0, POSIX_FADV_DONTNEED);
    }
  }

 private:
  struct Range {
    size_t offset;
    size_t length;

    size_t end() const { return offset + length; }
    size_t first_block() const { return offset / kBlockBytes; }
    size_t end_block() const { return divide_up(end(), kBlockBytes); }
  };

  Range pick_range() {
    const size_t offset = random_.below(random_.chance(0.2) ? kBytesInInode : kModelBytes);
    const size_t longest = random_.chance(0.4) ? kBytesInInode : 8 * kBlockBytes;
    return {offset, random_.between(1, std::min(longest, kModelBytes - offset))};
  }

  static std::string read(const FileDescriptor& file) {
    AlignedBuffer buffer(kModelBytes + kBlockBytes);
    const ssize_t size = pread(file.get(), buffer.bytes().data(), buffer.size(), 0);
    if (size < 0) {
      fail_errno("pread");
    }
    return std::string(as_text(buffer.bytes().first(size)));
  }

  bool is_allocated(Range range) const {
    for (size_t block = range.first_block(); block < range.end_block(); ++block) {
      if (!allocated_[block]) {
        return false;
      }
    }
    return true;
  }

  void note_written(size_t offset, std::string_view text) {
    const Range range{offset, text.size()};
    bytes_.resize(std::max(bytes_.size(), range.end()));
    bytes_.replace(offset, text.size(), text);
    for (size_t block = range.first_block();
         block < range.end_block() && range.end() > kBytesInInode; ++block) {
      allocated_[block] = true;
    }
  }

  // The call has just failed.
  void expect_no_space_for(Range range) const {
    ASSERT_EQ(errno, ENOSPC);
    ASSERT_FALSE(is_allocated(range)) << "an overwrite was refused";
  }

  void write(Range range) {
    if (!is_allocated(range)) {
      ASSERT_EQ(mapping_->sync(), 0);  // a dirty page would take refused bytes along
    }
    const std::string text = seeded_text(random_.next(), range.length);
    const ssize_t written = pwrite(cached_.get(), text.data(), text.size(), range.offset);
    if (written < 0) {
      expect_no_space_for(range);
      ++outcomes_.refused_writes;
      return;
    }
    if (static_cast<size_t>(written) < text.size()) {
      ASSERT_FALSE(is_allocated(range));
      ++outcomes_.short_writes;
    }
    note_written(range.offset, text.substr(0, written));
  }

  void write_direct(Range range) {
    range = {range.first_block() * kBlockBytes,
             (range.end_block() - range.first_block()) * kBlockBytes};
    AlignedBuffer buffer(range.length);
    random_.fill(buffer.bytes());
    const ssize_t written =
        pwrite(direct_.get(), buffer.bytes().data(), range.length, range.offset);
    if (written < 0) {
      expect_no_space_for(range);
      ++outcomes_.refused_direct_writes;
      return;
    }
    ASSERT_EQ(written, range.length);
    note_written(range.offset, as_text(buffer.bytes()));
  }

  void store(Range range) {
    if (range.end() > bytes_.size()) {
      return;
    }
    const std::string text = seeded_text(random_.next(), range.length);
    mapping_->store(range.offset, text);
    // A store into allocated blocks cannot be lost, and is left dirty.
    const int code = is_allocated(range) ? 0 : mapping_->sync();
    if (code == 0) {
      note_written(range.offset, text);
      return;
    }
    ASSERT_EQ(code, ENOSPC);
    ++outcomes_.lost_stores;
    ASSERT_TRUE(mapping_->sync() == 0 || mapping_->sync() == 0);
    const std::string kept = read(direct_);
    ASSERT_EQ(kept.size(), bytes_.size());
    for (size_t offset = range.offset; offset < range.end(); ++offset) {
      ASSERT_TRUE(kept[offset] == text[offset - range.offset] ||
                  (kept[offset] == bytes_[offset] && !allocated_[offset / kBlockBytes]));
      bytes_[offset] = kept[offset];
    }
  }

  void resize(Range range) {
    ASSERT_EQ(errno_of(ftruncate(cached_.get(), range.offset)), 0);
    bytes_.resize(range.offset);
    for (size_t block = divide_up(range.offset, kBlockBytes); block < kModelBlocks; ++block) {
      allocated_[block] = false;
    }
  }

  void zero(Range range) {
    const bool punch = random_.chance(0.7);
    const int mode = punch ? FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE : FALLOC_FL_ZERO_RANGE;
    if (fallocate(cached_.get(), mode, range.offset, range.length) != 0) {
      ASSERT_EQ(errno, ENOSPC);
      ASSERT_FALSE(punch);
      return;
    }
    if (!punch) {
      note_written(range.offset, std::string(range.length, '\0'));
      return;
    }
    std::fill(bytes_.begin() + std::min(range.offset, bytes_.size()),
              bytes_.begin() + std::min(range.end(), bytes_.size()), '\0');
    for (size_t block = divide_up(range.offset, kBlockBytes); block < range.end() / kBlockBytes;
         ++block) {
      allocated_[block] = false;
    }
  }

  std::string path_;
  Random& random_;
  Outcomes& outcomes_;
  FileDescriptor cached_;
  FileDescriptor direct_;
  std::optional<Mapping> mapping_;
  std::string bytes_;
  std::bitset<kModelBlocks> allocated_;  // the blocks that are sure to have their space
};

TEST_F(NoSpaceTest, CachedMappedAndDirectAccessMatchAModel) {
  Outcomes outcomes;
  Random random(1);
  std::list<ModelledFile> files;
  for (const char* name : {"a", "b", "c"}) {
    files.emplace_back(at(name), random, outcomes);
  }
  for (uint64_t round = 0; round < trials(4); ++round) {
    for (int step = 0; step < 200; ++step) {
      SCOPED_TRACE(fmt::format("round {}, step {}", round, step));
      if (step % 5 == 0) {
        fill(random.below(8));
      }
      for (ModelledFile& file : files) {
        ASSERT_NO_FATAL_FAILURE(file.step());
        if (random.chance(0.6)) {
          ASSERT_NO_FATAL_FAILURE(file.check());
        }
      }
    }
    std::ranges::for_each(files, &ModelledFile::sync_and_close);
    round % 2 == 0 ? crash_and_mount() : remount();
    for (ModelledFile& file : files) {
      file.open();
      ASSERT_NO_FATAL_FAILURE(file.check()) << "after round " << round;
    }
  }
  EXPECT_GT(outcomes.refused_writes, 0);
  EXPECT_GT(outcomes.short_writes, 0);
  EXPECT_GT(outcomes.refused_direct_writes, 0);
  EXPECT_GT(outcomes.lost_stores, 0);
}

}  // namespace
}  // namespace tracklfs::test
