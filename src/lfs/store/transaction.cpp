#include "lfs/store/transaction.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "lfs/store/forwards.hpp"

namespace tracklfs::lfs {
namespace {

[[noreturn]] void fail_damaged(const Pointer& pointer) {
  fail(EIO, "the block at offset {} is damaged", byte_offset(pointer.sector()));
}

}  // namespace

Location Transaction::locate(const Pointer& pointer) const {
  if (!pointer.is_stored()) {
    return {};
  }
  Location location = Location::of(pointer);
  try {
    location.extent.start =
        ForwardReader(*this).find(BlockName::of(pointer)).value_or(pointer.sector());
  } catch (const Error&) {
    return location;  // most blocks have never moved, and the checksum tells of the others
  }
  return location.start() == kGivenUp ? Location{} : location;
}

const Block& Transaction::read(const Pointer& pointer, Content content) const {
  if (pointer.is_dirty()) {
    return *dirty_.at(pointer).block;
  }
  const Location location = locate(pointer);
  if (const BlockRef* cached = cache_.find(location)) {
    return **cached;
  }
  if (location == Location{} || location.is_packed() ||
      std::ranges::count(*damaged_, location) > 0) {
    fail_damaged(pointer);
  }
  throw Miss{{location}, content};
}

BlockRef Transaction::read_packed(const Pointer& pointer, BlockIndex index) const {
  const Location location = locate(pointer);
  const UnpackedRef unpacked = packed_->find(location);
  if (!unpacked && location != Location{} && std::ranges::count(*damaged_, location) == 0) {
    throw PackedMiss{location};
  }
  if (!unpacked || !unpacked->at(index)) {
    fail_damaged(pointer);
  }
  return unpacked->at(index);
}

BlockRef Transaction::find(const Pointer& pointer) const {
  return pointer.is_dirty() ? dirty_.at(pointer).block : find(locate(pointer));
}

BlockRef Transaction::find(const Location& location) const {
  const BlockRef* cached = cache_.find(location);
  return cached != nullptr ? *cached : nullptr;
}

void Transaction::cache(const Location& location, BlockRef block, Content content) const {
  // Only a malformed pointer to metadata can be packed.
  if (!location.is_packed()) {
    cache_.put(location, std::move(block), content);
  }
}

void Transaction::will_change(MutableBytes bytes) {
  undo_.push_back({bytes, saved_bytes_.size()});
  saved_bytes_.insert(saved_bytes_.end(), bytes.begin(), bytes.end());
}

Block& Transaction::make_dirty(Pointer& pointer, BlockTraits traits) {
  if (!pointer.is_dirty()) {
    auto block =
        pointer.is_hole() ? std::make_shared<Block>() : std::make_shared<Block>(read(pointer));
    release(pointer, traits);
    const Pointer dirty =
        add_dirty({.block = std::move(block), .replaced = pointer, .twinned = traits.twinned});
    change(pointer) = dirty;
  }
  return *dirty_.edit(pointer).block;
}

Pointer Transaction::add_dirty(DirtyBlock block) {
  return added_.emplace_back(dirty_.add(std::move(block)));
}

void Transaction::release(const Pointer& pointer, BlockTraits traits) {
  if (pointer.is_dirty()) {
    dirty_.at(pointer);  // refuses a forged one now, while the transaction can still be undone
    released_.push_back(pointer);
    return;
  }
  // A damaged length could free other blocks. Its own is left for fsck.lfs to find.
  if (!pointer.is_stored() || !Location::of(pointer).has_valid_length()) {
    return;
  }
  if (traits.versioned &&
      (is_shared(pointer) || ForwardReader(*this).may_have(BlockName::of(pointer)))) {
    usage_changes_.push_back({UsageChange::Kind::kDeath, 0, pointer.extent(), pointer.birth,
                              traits.twinned, is_shared(pointer)});
    count_as_held(usage_changes_.back().held_bytes());
  } else {
    release(pointer.extent());
  }
}

void Transaction::release(Extent extent) {
  add_usage_change({.kind = UsageChange::Kind::kRelease, .extent = extent});
  uncached_.push_back(extent.start);
}

void Transaction::claim(Extent extent, uint8_t temperature) {
  add_usage_change({UsageChange::Kind::kClaim, temperature, extent});
}

void Transaction::note_segment_closed(Sector segment, uint64_t overhead_sectors) {
  usage_changes_.push_back({.kind = UsageChange::Kind::kSegmentClosed,
                            .extent = {segment, 0},
                            .overhead_sectors = static_cast<uint16_t>(
                                std::min<uint64_t>(overhead_sectors, UINT16_MAX))});
}

void Transaction::count_as_held(uint64_t bytes) {
  if (bytes > 0) {
    change(state_.snapshots).set_held_bytes(state_.snapshots.held_bytes() + bytes);
  }
}

void Transaction::count_as_not_held(uint64_t bytes) {
  if (const uint64_t held = state_.snapshots.held_bytes(); bytes > 0) {
    change(state_.snapshots).set_held_bytes(held - std::min(held, bytes));
  }
}

// Adjacent blocks are in one segment, since each segment begins with a summary.
void Transaction::add_usage_change(const UsageChange& change) {
  if (usage_changes_.size() > kept_usage_changes_) {
    UsageChange& last = usage_changes_.back();
    if (last.kind == change.kind && last.extent.end() == change.extent.start) {
      last.extent.sectors += change.extent.sectors;
      return;
    }
  }
  usage_changes_.push_back(change);
}

void Irreversible::keep() {
  for (const Pointer& pointer : released_) {
    dirty_.remove(pointer);
  }
  for (const Sector sector : uncached_) {
    cache_.erase(sector);
  }
  kept_totals_ = state_.totals;
  kept_usage_changes_ = usage_changes_.size();
  undo_.clear();
  saved_bytes_.clear();
  added_.clear();
  released_.clear();
  uncached_.clear();
}

void Irreversible::undo() {
  for (; !undo_.empty(); undo_.pop_back()) {
    const auto [place, saved_at] = undo_.back();
    copy_bytes(place, Bytes(saved_bytes_).subspan(saved_at, place.size()));
  }
  state_.totals = kept_totals_;
  usage_changes_.resize(kept_usage_changes_);
  released_.swap(added_);
  uncached_.clear();
  keep();
}

}  // namespace tracklfs::lfs
