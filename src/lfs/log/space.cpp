#include "lfs/log/space.hpp"

#include <algorithm>
#include <cmath>

#include "lfs/format/inode.hpp"
#include "lfs/tables/snapshot_table.hpp"

namespace tracklfs::lfs {
namespace {

// Enough to move one victim's blocks, with the metadata above them, and have half to spare.
constexpr uint64_t kReserveSegments = 6;

uint64_t minus(uint64_t value, uint64_t amount) {
  return value - std::min(value, amount);
}

// What is left for data once its index nodes are paid for.
uint64_t data_fitting(uint64_t blocks, uint64_t copies) {
  static constexpr uint64_t kDataPerIndexCharge = 124;
  static constexpr uint64_t kNewFileCharge = 32;
  return minus(blocks, blocks / kDataPerIndexCharge + copies * kNewFileCharge);
}

// The copies of metadata, counted in half blocks. A file's lowest index nodes have no twin. They
// are not counted apart, since a subtree is detached unread, but taken to be one for each MiB of
// data.
uint64_t metadata_halves(const Totals& totals, bool with_twins) {
  const uint64_t once = 2 * totals.metadata_blocks;
  return once + (with_twins ? minus(once, 2 * totals.data_blocks / blocks_under(1)) : 0);
}

uint64_t stored_data_blocks(const Transaction& tx) {
  return divide_up(tx.state().data_bytes(), kBlockBytes);
}

// Each copy of metadata counts twice: it is rewritten so often that it needs slack of its own.
uint64_t charge_of(const Transaction& tx, const Totals& totals, bool with_twins) {
  return stored_data_blocks(tx) + metadata_halves(totals, with_twins);
}

uint64_t slack_of(uint64_t capacity, uint64_t segment_blocks) {
  static constexpr uint64_t kThousandths = 95;
  static constexpr uint64_t kMinSlackSegments = 28;
  static constexpr uint64_t kMinSlackBlocks = 4 * kMiB / kBlockBytes;
  return std::max(
      {capacity / 1000 * kThousandths, kMinSlackSegments * segment_blocks, kMinSlackBlocks});
}

// Enough for every block to be both listed and forwarded, so that upkeep never raises the charge.
uint64_t set_aside_for(uint64_t capacity, uint64_t snapshots) {
  static constexpr uint64_t kShare = 80;
  return snapshots == 0 ? 0 : capacity / kShare + 2 * snapshots;
}

uint64_t charge_with(const Transaction& tx, uint64_t capacity, uint64_t snapshots,
                     bool with_twins) {
  const SnapshotTotals& sharing = tx.state().snapshots;
  if (snapshots == 0 && sharing.forwarded_through == 0) {
    return charge_of(tx, tx.totals(), with_twins) + sharing.held_blocks;
  }
  const uint64_t tables = sharing_table_blocks(tx);
  Totals others = tx.totals();
  others.metadata_blocks = minus(others.metadata_blocks, tables);
  return charge_of(tx, others, with_twins) + sharing.held_blocks +
         (with_twins ? 2 : 1) * std::max(tables, set_aside_for(capacity, snapshots));
}

}  // namespace

uint64_t Space::segment_blocks(const Transaction& tx) const {
  return tx.totals().longest_segment_sectors / kSectorsPerBlock;
}

uint64_t Space::capacity(const Transaction& tx) const {
  return std::min<uint64_t>(tx.totals().capacity_blocks, max_capacity_);
}

uint64_t Space::charged(const Transaction& tx) const {
  return charge_with(tx, capacity(tx), tx.snapshots().size(), shape_.has_twins());
}

uint64_t Space::overdraft_for_deletions(const Transaction& tx) const {
  return slack_of(capacity(tx), segment_blocks(tx)) / 4;
}

// Each segment may end in a gap that the next cluster did not fit. At worst those gaps take two
// thirds of the slack that the reserves and the open segments leave.
uint64_t Space::max_cluster_sectors(const Transaction& tx) const {
  static constexpr uint64_t kSegmentsSpokenFor = 16;
  const uint64_t spare =
      minus(slack_of(capacity(tx), segment_blocks(tx)), kSegmentsSpokenFor * segment_blocks(tx));
  const uint64_t segments = std::max<uint64_t>(tx.totals().segments, 1);
  return std::clamp(
      std::min(spare * kSectorsPerBlock * 2 / 3, tx.totals().segment_sectors / 4) / segments,
      kSectorsPerBlock, kMaxStoredSectors);
}

uint64_t Space::lacking_for_snapshot(const Transaction& tx) const {
  return minus(charge_with(tx, capacity(tx), tx.snapshots().size() + 1, shape_.has_twins()),
               logical_limit(tx));
}

uint64_t Space::lacking_for_twins(const Transaction& tx) const {
  return minus(charge_with(tx, capacity(tx), tx.snapshots().size(), true), logical_limit(tx));
}

uint64_t Space::logical_limit(const Transaction& tx) const {
  return minus(capacity(tx), slack_of(capacity(tx), segment_blocks(tx)));
}

uint64_t Space::root_reserve(const Transaction& tx) const {
  const auto limit = static_cast<double>(logical_limit(tx));
  return std::clamp(root_reserve_.bytes / kBlockBytes,
                    static_cast<uint64_t>(limit * root_reserve_.share),
                    static_cast<uint64_t>(limit * RootReserve::kMaxShare));
}

uint64_t Space::limit_for_caller(const Transaction& tx) const {
  return logical_limit(tx) - (OnBehalfOf::is_root() ? 0 : root_reserve(tx));
}

uint64_t Space::available_to_caller(const Transaction& tx) const {
  return data_fitting(minus(limit_for_caller(tx), charged(tx)), copies());
}

uint64_t Space::lacking_to_shrink(const Transaction& tx, uint64_t capacity, uint64_t pages) const {
  const uint64_t charge = charge_with(tx, capacity, tx.snapshots().size(), shape_.has_twins());
  return minus(minus(charge, charge_of_pages(pages)) + slack_of(capacity, segment_blocks(tx)),
               capacity);
}

void Space::anticipate_shrinking(Irreversible& /*tx*/, uint64_t capacity, uint64_t pages) {
  max_capacity_ = capacity + charge_of_pages(pages);
}

bool Space::allows_segments_of(const Transaction& tx, uint64_t sectors) const {
  const Totals& totals = tx.totals();
  return sectors <= totals.longest_segment_sectors ||
         (sectors * kMinSegments <= totals.segment_sectors &&
          charged(tx) + slack_of(capacity(tx), sectors / kSectorsPerBlock) <= capacity(tx));
}

SpaceUsage Space::usage(const Transaction& tx) const {
  const uint64_t left = minus(logical_limit(tx), charged(tx));
  const uint64_t available = data_fitting(left, copies());
  return {.total_blocks = data_fitting(logical_limit(tx), copies()),
          .available_blocks = available,
          .used_inodes = tx.totals().inodes,
          .available_inodes = available * kInodesPerBlock / (3 * copies()),
          .reserved_blocks = available - data_fitting(minus(left, root_reserve(tx)), copies()),
          .snapshot_blocks = minus(charged(tx), charge_of(tx, tx.totals(), shape_.has_twins())),
          .saved_blocks = minus(tx.totals().data_blocks, stored_data_blocks(tx))};
}

int64_t Space::headroom(const Transaction& tx) const {
  // A twin may lie in a somewhat longer segment, whose end is then wasted.
  const uint64_t twins = (copies() - 1) * tx.dirty().twinned_count();
  const uint64_t dirty = tx.dirty().count() + twins + twins / 8;
  const uint64_t usage_blocks = copies() * usage_.blocks_dirtied_by(tx, dirty);
  // Ending a partial segment early costs a summary and some padding.
  const uint64_t partial_ends =
      (kMaxDataHeads + 2 * copies()) * (super_.write_granule_bytes / kBlockBytes + 1);
  const uint64_t list_blocks =
      tx.lists_dead_blocks() ? copies() * (tx.usage_changes().size() / 128 + 8) : 0;
  const uint64_t needed =
      dirty + dirty / 16 + usage_blocks + list_blocks + partial_ends + replay_blocks();
  return static_cast<int64_t>(usage_.free_blocks()) - static_cast<int64_t>(needed);
}

int64_t Space::reclaimable(const Transaction& tx) const {
  return static_cast<int64_t>(usage_.free_blocks() + usage_.waiting_blocks() + log_.room_blocks()) -
         static_cast<int64_t>(tx.dirty().count(Content::kData));
}

void Space::note_victim(Irreversible& /*tx*/, double utilisation) {
  static constexpr double kRememberedVictims = 256;
  victim_utilisation_ += (utilisation - victim_utilisation_) / kRememberedVictims;
}

// What cleaning should gain with `room` for the survivors. It errs low, so that every round takes
// a paced writer closer to its watermark.
uint64_t Space::cleanable_with(uint64_t room) const {
  static constexpr double kCaution = 0.8;
  static constexpr double kLowestExpectedUtilisation = 0.4;
  const double live = std::clamp(victim_utilisation_, kLowestExpectedUtilisation, 1.0);
  return static_cast<uint64_t>(static_cast<double>(room) * kCaution * (1 - live) / live);
}

Space::Watermarks Space::watermarks(const Transaction& tx) const {
  const Totals& totals = tx.totals();
  const uint64_t segment = segment_blocks(tx);
  const uint64_t reserve = kReserveSegments * segment;
  const uint64_t metadata = metadata_halves(totals, shape_.has_twins()) / 2;
  const uint64_t spare =
      minus(totals.capacity_blocks,
            stored_data_blocks(tx) + metadata + tx.state().snapshots.held_blocks + 2 * reserve);

  // The pool is what is cleaned for each checkpoint. A larger one spreads the checkpoint's cost,
  // but leaves the other segments fuller. The sum of the two costs is least a little above the
  // geometric mean, since part of the pool is cleaned late, and holds no space idle until then.
  static constexpr double kPoolOverMean = 1.4;
  const uint64_t dirty =
      std::min<uint64_t>(totals.metadata_blocks, limits_.dirty_metadata_blocks.soft);
  const auto checkpoint = static_cast<uint64_t>(static_cast<double>(dirty) *
                                                ratio(metadata, totals.metadata_blocks.value())) +
                          segment / 2;
  const auto best = static_cast<uint64_t>(
      kPoolOverMean * std::sqrt(static_cast<double>(spare) * static_cast<double>(checkpoint)));
  const uint64_t pool = std::max(std::min(best, spare / 3), 2 * segment);

  const uint64_t bulk_reserve = reserve + 3 * segment + pool / 32;
  const uint64_t lead = std::min(pool / 8, 16 * segment);
  const uint64_t surplus =
      minus(static_cast<uint64_t>(std::max<int64_t>(headroom(tx), 0)), bulk_reserve);
  // A victim is emptier the later it is cleaned, and its space is of no use before the checkpoint.
  // So the part of the pool that the surplus could still clean is not due yet.
  const uint64_t due = pool - std::min(cleanable_with(surplus), pool / 2);
  const auto mark = [](uint64_t blocks) { return static_cast<int64_t>(blocks); };
  return {.reserve = mark(reserve),
          .cleaning_reserve = mark(reserve + segment + pool / 64),
          .bulk_reserve = mark(bulk_reserve),
          .pace_ordinary = mark(bulk_reserve + due / 2),
          .pace_bulk = mark(bulk_reserve + due),
          .start_cleaning = mark(bulk_reserve + due + lead),
          .idle_goal =
              mark(bulk_reserve + pool + lead + std::min(spare / 4, totals.capacity_blocks / 16))};
}

Space::Status Space::status(const Transaction& tx) const {
  return {.headroom = headroom(tx),
          .cleaner_headroom = cleaner_headroom(tx),
          .pending = static_cast<int64_t>(usage_.waiting_blocks() + replay_blocks()),
          .reclaimable = reclaimable(tx),
          .segment = static_cast<int64_t>(segment_blocks(tx)),
          .watermarks = watermarks(tx),
          .generation = tx.generation(),
          .changes = changes_};
}

uint64_t Space::replay_blocks(uint64_t more_immediate, bool has_indirect) const {
  const auto& [even, odd] = journalled_;
  const uint64_t immediate = even.immediate_blocks + odd.immediate_blocks + more_immediate;
  // The first copies of compressed blocks are smaller, so they do not make room for the second.
  if (has_indirect || even.has_indirect || odd.has_indirect || shape_.has_compression()) {
    return immediate;
  }
  return std::min(immediate, std::max(even.open_room_blocks, odd.open_room_blocks));
}

bool Space::has_room_to_replay(const Transaction& tx, uint64_t blocks) const {
  return headroom(tx) - static_cast<int64_t>(blocks - replay_blocks()) >=
         watermarks(tx).reserve / 2;
}

bool Space::may_log_immediate(const Transaction& tx, uint64_t blocks) const {
  const uint64_t replayed = replay_blocks(blocks);
  return replayed == replay_blocks() || has_room_to_replay(tx, replayed);
}

bool Space::may_log_indirect(const Transaction& tx) const {
  return has_room_to_replay(tx, replay_blocks(0, true));
}

void Space::checkpoint_frozen(Irreversible& tx) {
  journalled_[tx.generation() % 2].open_room_blocks = log_.room_blocks();
}

void Space::note_immediate(Irreversible& tx, uint64_t blocks) {
  journalled_[tx.generation() % 2].immediate_blocks += blocks;
}

void Space::note_indirect(Irreversible& tx) {
  journalled_[tx.generation() % 2].has_indirect = true;
}

bool Space::replay_is_large(const Transaction& tx) const {
  return journalled_[tx.generation() % 2].immediate_blocks >
         super_.journal_sectors / kSectorsPerBlock;
}

}  // namespace tracklfs::lfs
