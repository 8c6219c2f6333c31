#include "lfs/read_ahead.hpp"

#include <algorithm>

#include "lfs/store/tree.hpp"

namespace lfs {
namespace {

constexpr size_t kMostReaders = 128;
constexpr size_t kMostRequests = 32;
// A run this long is a scan, not a look at a file's header.
constexpr uint64_t kScanBlocks = 32;
// The kernel's concurrent requests arrive out of order by about this much.
constexpr uint64_t kDisorderBlocks = 1024;
// Reading past a summary or a stray block is quicker than a second request.
constexpr uint64_t kBridgedSectors = 128;

}  // namespace

std::optional<Extent> ReadAhead::request_from(const Inode& inode, BlockIndex& index,
                                              uint64_t most_blocks) {
  const TreeReader tree(parts_.store, inode.contents);
  const Pointer first = tree.find(index);
  ++index;
  if (!first.is_stored() || parts_.store.find(first)) {
    return std::nullopt;
  }
  const Extent segment = parts_.usage.segment_at(first.sector()).extent();
  Extent run = first.extent();
  for (; run.sectors / kSectorsPerBlock < most_blocks; ++index) {
    const Pointer next = tree.find(index);
    if (!next.is_stored() || !segment.contains(next.extent()) || next.sector() < run.end() ||
        next.sector() > run.end() + kBridgedSectors) {
      break;
    }
    run.sectors = next.extent().end() - run.start;
  }
  // Whole tracks follow one another without a gap for the drive to stop at.
  return run.sectors + segment.sectors / 16 >= segment.sectors ? segment : run;
}

std::vector<Extent> ReadAhead::plan(InodeNumber number, const Inode& inode, BlockRange range) {
  const auto known = std::ranges::find_if(readers_, [&](const Reader& reader) {
    const uint64_t slack =
        reader.run_blocks >= kScanBlocks ? std::min(reader.run_blocks, kDisorderBlocks) : 0;
    return reader.inode == number && range.first <= reader.next + slack &&
           range.first + slack + 1 >= reader.next;
  });
  Reader reader = known != readers_.end() ? *known : Reader{number, range.first, 0, range.first};
  const bool scanning = reader.run_blocks >= kScanBlocks;
  reader.run_blocks += range.end - std::min(range.end, std::max(range.first, reader.next));
  reader.next = std::max(reader.next, range.end);

  std::vector<Extent> requests;
  if (scanning) {
    const uint64_t budget = parts_.reader.window_budget_bytes() / kBlockBytes;
    const uint64_t most_blocks =
        std::min(parts_.options.read_ahead_cap_bytes / kBlockBytes, budget / 2);
    const uint64_t lead =
        std::min({reader.run_blocks, 2 * parts_.space.segment_blocks(), most_blocks, budget / 6});
    const BlockIndex end =
        std::min(reader.next + lead, block_at(round_up(inode.size, kBlockBytes)));
    reader.planned = std::max(reader.planned, range.first);
    try {
      while (reader.planned < end && requests.size() < kMostRequests) {
        if (const std::optional<Extent> request =
                request_from(inode, reader.planned, most_blocks)) {
          requests.push_back(*request);
        }
      }
    } catch (const Error&) {
      reader.planned = end;  // damage ahead is for the read that reaches it to report
    }
  }

  if (known != readers_.end()) {
    readers_.erase(known);
  }
  readers_.push_front(reader);
  readers_.resize(std::min(readers_.size(), kMostReaders));
  return requests;
}

}  // namespace lfs
