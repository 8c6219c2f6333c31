#include "lfs/upkeep/twins.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "lfs/store/tree.hpp"

namespace tracklfs::lfs {

Twins::Twins(Parts& parts) : parts_(parts) {
  parts.reader.fall_back_on([this](const Location& location) { return read_twin(location); });
}

bool Twins::has_singles() {
  return parts_.shape.has_twins() &&
         parts_.store.transact([](const Transaction& tx) { return tx.state().all_twinned == 0; });
}

uint64_t Twins::room_lacking() {
  return parts_.store.transact(
      [&](const Transaction& tx) { return parts_.space.lacking_for_twins(tx); });
}

std::optional<Sector> Twins::twin_of(Sector original) {
  const std::optional<SegmentEntry> segment =
      parts_.shape.has_twins() ? find_segment(original) : std::nullopt;
  return segment && segment->is_original() ? std::optional(segment->twin_of(original))
                                           : std::nullopt;
}

void Twins::note_bad_copy(Sector original, Sector twin) {
  static constexpr size_t kMaxRemembered = 65536;
  static constexpr size_t kMaxLogged = 4;
  parts_.health.drive_errors().count_read_error(original);
  const std::lock_guard lock(mutex_);
  if (bad_copies_.size() < kMaxRemembered && bad_copies_.emplace(original, twin).second) {
    if (bad_copies_.size() <= kMaxLogged) {
      log(Severity::kWarning,
          "one of the two copies of the metadata at offsets {} and {} is damaged; nothing is "
          "lost{}",
          byte_offset(original), byte_offset(twin),
          bad_copies_.size() == kMaxLogged ? "; further ones are only counted" : "");
    }
    parts_.signals.upkeep.ring();
  }
}

uint64_t Twins::bad_copies() const {
  const std::lock_guard lock(mutex_);
  return bad_copies_.size();
}

std::optional<SegmentEntry> Twins::next_bad_pair() {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (bad_copies_.empty()) {
      return std::nullopt;
    }
    const std::pair<Sector, Sector> bad = *bad_copies_.begin();
    lock.unlock();
    const SegmentEntry segment = parts_.store.transact([&](Irreversible& tx) {
      parts_.usage.apply_changes(tx);
      const Extent extent = parts_.usage.segment_at(tx, bad.first).extent();
      parts_.log.close_segment(tx, extent.start);
      parts_.usage.apply_changes(tx);
      return parts_.usage.segment_at(tx, bad.first);
    });
    if (segment.is_original() && segment.twin_of(bad.first) == bad.second) {
      return segment;
    }
    note_restored({bad.first, 1});  // the cleaner or later changes have emptied it
  }
}

void Twins::note_restored(Extent original) {
  const std::lock_guard lock(mutex_);
  const size_t before = bad_copies_.size();
  bad_copies_.erase(bad_copies_.lower_bound(original.start),
                    bad_copies_.lower_bound(original.end()));
  failed_originals_.erase(original.end());
  parts_.health.drive_errors().count_repairs(before - bad_copies_.size());
}

std::shared_ptr<Block> Twins::read_at(Sector twin, const Location& location) {
  return parts_.reader.read_copy({{twin, location.extent.sectors}, location.checksum});
}

// A repair reads every block again while it has no usage table.
std::shared_ptr<Block> Twins::read_from_known_pair(const Location& location) {
  std::unique_lock lock(mutex_);
  const auto known = failed_originals_.upper_bound(location.start());
  if (known == failed_originals_.end() || !known->second.extent().contains(location.start())) {
    return nullptr;
  }
  const Sector twin = known->second.twin_of(location.start());
  lock.unlock();
  std::shared_ptr<Block> block = read_at(twin, location);
  if (block) {
    note_bad_copy(location.start(), twin);
  }
  return block;
}

std::shared_ptr<Block> Twins::read_twin(const Location& location) {
  if (!parts_.shape.has_twins()) {
    return nullptr;
  }
  if (std::shared_ptr<Block> block = read_from_known_pair(location)) {
    return block;
  }

  // A segment that has become empty still serves those who looked their block up before.
  const std::optional<SegmentEntry> segment = find_segment(location.start());
  if (!segment || segment->twin == 0) {
    return nullptr;
  }
  const Sector twin = segment->twin_of(location.start());
  std::shared_ptr<Block> block = read_at(twin, location);
  if (block && segment->is_original()) {
    note_bad_copy(location.start(), twin);
    const std::lock_guard lock(mutex_);
    failed_originals_[segment->extent().end()] = *segment;
  }
  return block;
}

// The store cannot fetch what this misses: if that were damaged too, it would come back here.
std::optional<SegmentEntry> Twins::find_segment(Sector sector) {
  std::vector<BlockRef> held;  // so that they stay cached
  std::optional<ReadPass> pass;
  for (;;) {
    std::optional<SegmentEntry> segment;
    std::optional<Pointer> missing;
    parts_.store.transact([&](const Transaction& tx) {
      pass.emplace(tx);
      try {
        segment = parts_.usage.segment_at(tx, sector);
      } catch (const Miss&) {
        const uint64_t page = parts_.usage.page_of(sector);
        missing = first_missing(tx, page);
        missing = missing ? missing : first_missing(tx, page - 1);
      } catch (const Error&) {
        return;  // no segment is known there
      }
    });
    if (!missing) {
      return segment;
    }
    if (!held.emplace_back(read_usage_block(*missing))) {
      return std::nullopt;
    }
    parts_.store.transact([&](const Transaction& tx) {
      if (!tx.find(*missing)) {
        tx.cache(tx.locate(*missing), held.back(), Content::kMetadata);
      }
      held.back() = tx.find(*missing);
    });
  }
}

// The highest block on the way to a page of the usage table that is not in memory.
std::optional<Pointer> Twins::first_missing(const Transaction& tx, uint64_t page) const {
  const WideRoot& root = tx.state().usage_table;
  for (unsigned above = root.level + 1U; above > 0; --above) {
    const Pointer pointer = TreeReader(tx, root).find({page}, above - 1);
    if (pointer.is_stored() && !tx.find(pointer)) {
      return pointer;
    }
  }
  return std::nullopt;
}

// Its pointer gives the twin's address but for the top bits, and the checksum decides those.
std::shared_ptr<Block> Twins::read_usage_block(const Pointer& pointer) {
  const Location location{pointer.extent(), pointer.checksum};
  if (std::shared_ptr<Block> block = parts_.reader.read_copy(location)) {
    return block;
  }
  if (pointer.birth < kBirthIsTwin) {
    return nullptr;
  }
  const Sector end = parts_.device.info().whole().end();
  for (Sector twin{pointer.birth - kBirthIsTwin}; twin < end; twin += kBirthIsTwin) {
    if (std::shared_ptr<Block> block = read_at(twin, location)) {
      note_bad_copy(location.start(), twin);
      return block;
    }
  }
  return nullptr;
}

}  // namespace tracklfs::lfs
