#include "lfs/ops/scan_table.hpp"

#include <algorithm>

namespace tracklfs::lfs {
namespace {

// The kernel's concurrent requests arrive out of order by about this much.
constexpr uint64_t kDisorderBlocks = 1024;
constexpr Duration kLongestPauseOfScan = std::chrono::seconds(30);

}  // namespace

uint64_t Scan::held_sectors() const {
  uint64_t sectors = sweep.sectors;
  for (const Request& request : pending) {
    sectors += request.sectors;
  }
  return sectors;
}

Scan ScanTable::continued_by(FileId file, BlockRange range) const {
  const Scan* nearest = nullptr;
  const auto distance_to = [&](const Scan& scan) {
    return std::max(scan.next, range.first) - std::min(scan.next, range.first);
  };
  const auto consider = [&](const Entry& entry) {
    const Scan& scan = entry.scan;
    const bool starts_again = scan.finished && range.first.value == 0;
    const uint64_t slack = entry.order == Order::kLoose && !starts_again
                               ? std::min(scan.run_blocks, kDisorderBlocks)
                               : 0;
    if (scan.file.inode == file.inode && scan.file.incarnation == file.incarnation &&
        range.first <= scan.next + slack && range.first + slack + 1 >= scan.next &&
        (nearest == nullptr || distance_to(scan) < distance_to(*nearest))) {
      nearest = &scan;
    }
  };
  for (const Order order : {Order::kLoose, Order::kStrict}) {
    const auto after = by_place_.upper_bound({order, file.inode, range.first, UINT64_MAX});
    if (after != by_place_.begin()) {
      consider(*std::prev(after)->second);
    }
    if (after != by_place_.end()) {
      consider(*after->second);
    }
  }
  if (nearest != nullptr) {
    return *nearest;
  }
  return {.serial = blocks_read_ + 1, .file = file, .next = range.first, .planned = range.first};
}

void ScanTable::insert(Entry entry) {
  Queue& queue = entry.active ? active_ : others_;
  held_sectors_ += entry.active ? entry.scan.held_sectors() : 0;
  queue.push_front(std::move(entry));
  by_place_.emplace(queue.front().key(), queue.begin());
  by_serial_.emplace(queue.front().scan.serial, queue.begin());
}

ScanTable::Entry ScanTable::remove(Queue::iterator entry) {
  by_place_.erase(entry->key());
  by_serial_.erase(entry->scan.serial);
  held_sectors_ -= entry->active ? entry->scan.held_sectors() : 0;
  Entry removed = std::move(*entry);
  (removed.active ? active_ : others_).erase(entry);
  return removed;
}

void ScanTable::put(Scan scan, uint64_t blocks, TimePoint now) {
  if (const auto known = by_serial_.find(scan.serial); known != by_serial_.end()) {
    remove(known->second);
  }
  blocks_read_ += blocks;
  const Order order = scan.run_blocks >= Scan::kMinBlocks ? Order::kLoose : Order::kStrict;
  const bool active = scan.is_under_way();
  insert({std::move(scan), order, active, blocks_read_, now});
}

void ScanTable::retire_stopped(uint64_t patience_blocks, TimePoint now) {
  const auto has_stopped = [&](const Entry& entry) {
    return blocks_read_ - entry.seen_at > patience_blocks || now - entry.seen > kLongestPauseOfScan;
  };
  while (!active_.empty() && (active_.size() > kMaxScans || has_stopped(active_.back()))) {
    Entry stopped = remove(std::prev(active_.end()));
    stopped.order = Order::kStrict;
    stopped.active = false;
    insert(std::move(stopped));
  }
  while (others_.size() > kMaxScans) {
    remove(std::prev(others_.end()));
  }
}

void ScanTable::end_sweep(uint64_t serial, const Sweep& sweep) {
  if (const auto known = by_serial_.find(serial); known != by_serial_.end()) {
    Entry entry = remove(known->second);
    entry.scan.sweep = sweep;
    entry.scan.strays = sweep.strays;
    entry.scan.sweeping = false;
    insert(std::move(entry));
  }
}

ScanTable::Rivals ScanTable::rivals_of(uint64_t serial) const {
  const auto known = by_serial_.find(serial);
  if (known == by_serial_.end() || !known->second->active) {
    return {active_.size(), held_sectors_};
  }
  return {active_.size() - 1, held_sectors_ - known->second->scan.held_sectors()};
}

}  // namespace tracklfs::lfs
