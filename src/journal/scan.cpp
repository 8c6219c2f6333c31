// Recovery's view of the region and its satellites. It depends on no model: every unit may begin a
// commit.
#include <algorithm>
#include <limits>
#include <map>

#include "base/aligned_buffer.hpp"
#include "journal/region_format.hpp"

namespace tracklfs::journal {
namespace {

// A dying drive takes long over each failure, so the search for what is readable is bounded.
struct ReadFailures {
  unsigned splits = 0;
  unsigned retries = 0;
};

// Reads one area of a drive front to back in large requests. What cannot be read is zeros.
class RegionReader {
 public:
  RegionReader(device::BlockDevice& device, const RegionLayout& layout, Extent area,
               ReadFailures& failures)
      : device_(device),
        layout_(layout),
        area_(area),
        failures_(failures),
        buffer_(std::min(kWindowBytes, area.bytes())),
        window_{area.start, 0} {}

  Extent area() const { return area_; }

  // Each extent starts no later than the one before it ended.
  Bytes view(Extent extent) {
    if (!window_.contains(extent)) {
      slide_to(extent.start);
    }
    return buffer_.bytes().subspan((extent.start - window_.start) * kSectorBytes, extent.bytes());
  }

  uint64_t unreadable_sectors() const { return unreadable_sectors_; }
  const std::vector<Extent>& unreadable() const { return unreadable_; }

 private:
  static constexpr uint64_t kWindowBytes = 4 * kMiB;
  static constexpr unsigned kMaxFailures = 1024;
  // A passing error must not be taken for a torn commit. It is likeliest right beside one, where
  // the search makes many reads, and where the last acknowledged commit lies.
  static constexpr unsigned kRetriesOfAUnit = 7;
  static constexpr unsigned kMaxRetries = 96;

  void slide_to(Sector start) {
    // Whole pages are dropped, so that the part to fill stays aligned in memory.
    const uint64_t dropped = round_down(start - window_.start, kSectorsPerBlock);
    const uint64_t kept = window_.sectors - dropped;
    std::byte* memory = buffer_.bytes().data();
    std::memmove(memory, memory + dropped * kSectorBytes, kept * kSectorBytes);
    window_.start += dropped;
    window_.sectors = std::min(buffer_.size() / kSectorBytes, area_.end() - window_.start);
    fill(window_.start + kept, buffer_.bytes().first(window_.bytes()).subspan(kept * kSectorBytes));
  }

  void fill(Sector start, MutableBytes data) {
    if (try_read(start, data)) {
      return;
    }
    if (data.size() == layout_.unit_bytes() || ++failures_.splits > kMaxFailures) {
      retry_or_give_up(start, data);
      return;
    }
    const uint64_t half = round_up(data.size() / 2, layout_.unit_bytes());
    fill_unaligned(start, data.first(half));
    fill_unaligned(start + half / kSectorBytes, data.subspan(half));
  }

  void retry_or_give_up(Sector start, MutableBytes data) {
    for (unsigned tries = 0; tries < kRetriesOfAUnit && failures_.retries < kMaxRetries; ++tries) {
      if (try_read(start, data)) {
        return;
      }
      ++failures_.retries;
    }
    zero_bytes(data);
    if (unreadable_.empty() || unreadable_.back().end() != start) {
      unreadable_.push_back({start, 0});
    }
    unreadable_.back().sectors += data.size() / kSectorBytes;
    unreadable_sectors_ += data.size() / kSectorBytes;
  }

  void fill_unaligned(Sector start, MutableBytes data) {
    AlignedBuffer aligned(data.size());
    fill(start, aligned.bytes());
    copy_bytes(data, aligned.bytes());
  }

  bool try_read(Sector start, MutableBytes data) {
    device::IoRequest request = device::IoRequest::read(start, data);
    device_.execute(request);
    return request.error == 0;
  }

  device::BlockDevice& device_;
  const RegionLayout& layout_;
  Extent area_;
  ReadFailures& failures_;
  AlignedBuffer buffer_;
  Extent window_;
  uint64_t unreadable_sectors_ = 0;
  std::vector<Extent> unreadable_;
};

// Gathers the commits of one mount from the mirrors, and chains them.
class CommitCollector {
 public:
  CommitCollector(const RegionLayout& layout, JournalPosition from)
      : layout_(layout), from_(from) {}

  void collect(RegionReader& reader) {
    Sector next = reader.area().start;
    while (next < reader.area().end()) {
      const auto header = view_as<CommitHeader>(reader.view({next, layout_.unit_sectors}));
      const Extent extent{next, layout_.commit_bytes(header.payload_bytes) / kSectorBytes};
      if (!is_wanted(header) || !reader.area().contains(extent)) {
        next += layout_.unit_sectors;
        continue;
      }
      keep(header, extent, reader.view(extent).subspan(sizeof header, header.payload_bytes));
      // Unreleased commits never overlap, so even a torn one hides nothing.
      next = extent.end();
    }
  }

  JournalScan chain() {
    JournalScan scan;
    JournalPosition position = from_;
    for (auto& [sequence, found] : found_) {
      if (sequence != position.next_sequence ||
          found.previous_checksum != position.previous_checksum) {
        break;
      }
      position = {position.nonce, sequence + 1, found.checksum};
      scan.commits.push_back(std::move(found.commit));
    }
    scan.stranded_commits = found_.size() - scan.commits.size() + surplus_commits_;
    return scan;
  }

 private:
  struct Found {
    uint32_t checksum = 0;
    uint32_t previous_checksum = 0;
    RecoveredCommit commit;
  };

  bool is_wanted(const CommitHeader& header) const {
    return is_intact(header) && header.identity == layout_.identity &&
           header.nonce == from_.nonce && header.sequence >= from_.next_sequence &&
           header.payload_bytes <= layout_.max_payload_bytes;
  }

  void keep(const CommitHeader& header, Extent extent, Bytes payload) {
    if (found_.contains(header.sequence) || header.checksum != commit_checksum(header, payload)) {
      return;
    }
    // A writer never holds more than the main region's worth, so that is damage.
    if (kept_sectors_ + extent.sectors > layout_.commits.sectors) {
      ++surplus_commits_;
      return;
    }
    kept_sectors_ += extent.sectors;
    found_[header.sequence] = {header.checksum,
                               header.previous_checksum,
                               {header.sequence, extent, {payload.begin(), payload.end()}}};
  }

  const RegionLayout& layout_;
  JournalPosition from_;
  std::map<uint64_t, Found> found_;
  uint64_t kept_sectors_ = 0;
  uint64_t surplus_commits_ = 0;
};

}  // namespace

JournalScan scan_journal(device::BlockDevice& device, const JournalRegion& region,
                         JournalPosition from) {
  const RegionLayout layout(region, device.info());
  CommitCollector collector(layout, from);
  uint64_t unreadable_sectors = std::numeric_limits<uint64_t>::max();
  std::vector<UnreadableExtent> unreadable;
  const std::vector<device::BlockDevice*> mirrors = device.mirrors();
  for (size_t mirror = 0; mirror < mirrors.size(); ++mirror) {
    ReadFailures failures;
    RegionReader reader(*mirrors[mirror], layout, layout.commits, failures);
    collector.collect(reader);
    unreadable_sectors = std::min(unreadable_sectors, reader.unreadable_sectors());
    if (mirrors.size() == 1 || reader.unreadable_sectors() < layout.commits.sectors) {
      for (const Extent& extent : reader.unreadable()) {
        unreadable.push_back({mirror, extent});
      }
    }
  }
  ReadFailures failures;
  for (const Extent satellite : layout.satellites) {
    RegionReader reader(device, layout, satellite, failures);
    collector.collect(reader);
    unreadable_sectors += reader.unreadable_sectors();
    for (const Extent& extent : reader.unreadable()) {
      unreadable.push_back({0, extent});
    }
  }
  JournalScan scan = collector.chain();
  scan.unreadable_sectors = unreadable_sectors;
  scan.too_much_unreadable = unreadable_sectors * kSectorBytes >
                             layout.in_whole_blocks().commit_bytes(layout.max_payload_bytes);
  scan.unreadable = std::move(unreadable);
  return scan;
}

}  // namespace tracklfs::journal
