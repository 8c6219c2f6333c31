#include "lfs/ops/sweep.hpp"

#include <algorithm>

#include "lfs/io/merged_reads.hpp"
#include "lfs/ops/run_finder.hpp"
#include "lfs/tables/inode_table.hpp"

namespace tracklfs::lfs {
namespace {

constexpr uint64_t kBlocksSurveyedAtOnce = 2048;
constexpr size_t kMaxStrays = 32'768;
constexpr uint64_t kMaxSweepRequestSectors = kMiB / kSectorBytes;
constexpr uint64_t kSweepRequestsInMemory = 3;
// What a request costs where nothing rotates.
constexpr uint64_t kFlashRequestSectors = 64;

class Sweeper {
 public:
  Sweeper(Parts& parts, const SweepOrder& order)
      : parts_(parts),
        order_(order),
        segment_sectors_(parts.store.transact([&](const Transaction& tx) {
          return parts.space.segment_blocks(tx) * kSectorsPerBlock;
        })),
        // In a sorted queue, the drive reaches the next request in about a quarter of a turn.
        seek_cost_(parts.super.revolution_nanoseconds > 0 ? segment_sectors_ / 4
                                                          : kFlashRequestSectors),
        request_sectors_(
            std::min({segment_sectors_, kMaxSweepRequestSectors, order.memory_sectors / 16})),
        next_(order.range.first) {}

  Sweep run() {
    find_strays();
    Sweep sweep;
    std::vector<AheadRequest> requests = make_requests();
    while (cost_of(requests) > order_.max_cost && strays_.size() > 1) {
      next_ = strays_[strays_.size() / 2].index;
      strays_.resize(strays_.size() / 2);
      requests = make_requests();
      sweep.was_too_dear = true;
    }
    sweep.range = {order_.range.first, next_};
    sweep.strays = strays_.size();
    for (const FilePiece& stray : strays_) {
      sweep.sectors += stray.extent.sectors;
    }
    sweep.loss = std::max(cost_of(requests), sweep.sectors) - sweep.sectors;
    parts_.reader.gather(requests, order_.group, in_flight_sectors() * kSectorBytes);
    return sweep;
  }

 private:
  uint64_t in_flight_sectors() const { return kSweepRequestsInMemory * request_sectors_; }

  bool has_room() const {
    return strays_.size() < kMaxStrays &&
           found_sectors_ + in_flight_sectors() < order_.memory_sectors;
  }

  void find_strays() {
    try {
      while (next_ < order_.range.end && has_room()) {
        const BlockIndex end = std::min(next_ + kBlocksSurveyedAtOnce, order_.range.end);
        parts_.store.transact([&](const Transaction& tx) { survey(tx, end); });
      }
    } catch (const Error&) {
      next_ = order_.range.end;  // the file is gone, or its index is damaged
    }
  }

  // A miss resumes at `next_`.
  void survey(const Transaction& tx, BlockIndex end) {
    RunFinder finder(tx, InodeReader(tx).get(order_.file), segment_sectors_, order_.nodes_at_once);
    while (next_ < end && has_room()) {
      const Location first = finder.locate(next_);
      if (first.extent.sectors == 0 || tx.find(first)) {
        ++next_;
      } else if (finder.is_stray(next_, line_end_)) {
        const FileRun run = finder.strays_from(next_);
        add({next_, run.extent});
        next_ = run.end;
      } else {
        const FileRun run = finder.line_from(next_, parts_.shape.segment_area, segment_sectors_);
        for (const FilePiece& stray : run.skipped) {
          if (!tx.find(finder.locate(stray.index))) {
            add(stray);
          }
        }
        line_end_ = run.extent.end();
        next_ = run.end;
      }
    }
  }

  void add(const FilePiece& stray) {
    if (strays_.empty() || strays_.back().index < stray.index) {
      strays_.push_back(stray);
      found_sectors_ += stray.extent.sectors;
    }
  }

  std::vector<AheadRequest> make_requests() const {
    std::vector<FilePiece> sorted = strays_;
    std::vector<AheadRequest> requests;
    for_each_merged_read(
        std::span(sorted), [](const FilePiece& stray) { return stray.extent; },
        {.max_gap_bytes = seek_cost_ / 2 * kSectorBytes,
         .max_read_bytes = request_sectors_ * kSectorBytes},
        [&](Extent run, std::span<FilePiece> merged) {
          AheadRequest& request = requests.emplace_back(AheadRequest{.extent = run});
          request.last_wanted = std::ranges::max(merged, {}, &FilePiece::index).extent.end() - 1;
          for (const FilePiece& stray : merged) {
            request.pieces.push_back(stray.extent);
          }
        });
    return requests;
  }

  uint64_t cost_of(std::span<const AheadRequest> requests) const {
    uint64_t cost = 0;
    Sector head{0};
    for (const AheadRequest& request : requests) {
      cost += std::min(request.extent.start - head, seek_cost_) + request.extent.sectors;
      head = request.extent.end();
    }
    return cost;
  }

  Parts& parts_;
  const SweepOrder& order_;
  const uint64_t segment_sectors_;
  const uint64_t seek_cost_;
  const uint64_t request_sectors_;
  BlockIndex next_;
  Sector line_end_;
  std::vector<FilePiece> strays_;  // in the order of the file
  uint64_t found_sectors_ = 0;
};

}  // namespace

Sweep sweep_strays(Parts& parts, const SweepOrder& order) {
  return Sweeper(parts, order).run();
}

}  // namespace tracklfs::lfs
