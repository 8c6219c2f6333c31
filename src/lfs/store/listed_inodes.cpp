#include "lfs/store/listed_inodes.hpp"

#include <algorithm>

namespace tracklfs::lfs {
namespace {

constexpr uint64_t kRecordsInGroup = 32;
constexpr uint64_t kReadsUntilAbandoned = 1024;
constexpr size_t kMaxRunBytes = UINT8_MAX;

}  // namespace

void ListedInodes::reset(uint64_t bytes) {
  *this = {};
  reserved_bytes_ = bytes;
}

// Runs, up to the record's end: how many bytes are the same, how many differ, and those.
void ListedInodes::append_difference(Bytes from, Bytes to) {
  size_t place = 0;
  const auto pass = [&](bool same) {
    const size_t start = place;
    const size_t end = std::min(to.size(), start + kMaxRunBytes);
    while (place < end && (from[place] == to[place]) == same) {
      ++place;
    }
    bytes_.push_back(static_cast<uint8_t>(place - start));
    return to.subspan(start, place - start);
  };
  while (place < to.size()) {
    pass(true);
    for (const std::byte byte : pass(false)) {
      bytes_.push_back(static_cast<uint8_t>(byte));
    }
  }
}

// Returns the next record's offset.
size_t ListedInodes::apply_difference(size_t offset, MutableBytes record) const {
  auto next = bytes_.begin() + static_cast<ptrdiff_t>(offset);
  for (size_t place = 0; place < record.size();) {
    place += *next++;
    for (uint8_t differing = *next++; differing > 0; --differing) {
      record[place++] = std::byte{*next++};
    }
  }
  return next - bytes_.begin();
}

void ListedInodes::add(InodeNumber number, const Pointer& holder, const Inode& inode) {
  if (count_++ % kRecordsInGroup == 0) {
    groups_.push_back({number, bytes_.size()});
    last_ = {};
  }
  const Record record{number.value, holder, inode};
  append_difference(bytes_of(last_), bytes_of(record));
  last_ = record;
  reads_since_use_ = 0;
}

std::optional<Inode> ListedInodes::find(InodeNumber number, const Pointer& holder) {
  const auto next = std::ranges::upper_bound(groups_, number, {}, &Group::first);
  if (next == groups_.begin()) {
    return std::nullopt;
  }
  const size_t end = next == groups_.end() ? bytes_.size() : next->offset;
  Record record{};
  for (size_t offset = std::prev(next)->offset; offset < end && record.number < number.value;) {
    offset = apply_difference(offset, std::as_writable_bytes(std::span(&record, 1)));
  }
  if (record.number != number.value || record.holder != holder || !holder.is_stored()) {
    return std::nullopt;
  }
  reads_since_use_ = 0;
  return record.inode;
}

void ListedInodes::note_reads(uint64_t blocks) {
  reads_since_use_ += blocks;
  if (!empty() && reads_since_use_ > kReadsUntilAbandoned) {
    reset();
  }
}

}  // namespace tracklfs::lfs
