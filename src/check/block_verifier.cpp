#include "check/block_verifier.hpp"

#include <algorithm>

#include "base/crc32c.hpp"
#include "lfs/io/heal_block.hpp"
#include "lfs/io/summary_reader.hpp"

namespace tracklfs::check {
namespace {

bool lists(const lfs::Summary& summary, const BlockVerifier::Item& item) {
  const auto entry = std::ranges::lower_bound(summary.entries, item.location.extent, {},
                                              &lfs::Summary::Entry::extent);
  if (entry == summary.entries.end() || entry->extent != item.location.extent) {
    return false;
  }
  if (entry->kind() != item.location.kind) {
    return false;
  }
  lfs::Owner owner = lfs::listed_owner(item.owner, item.pointer);
  if (entry->forwarded_birth == 0) {
    return entry->owner == owner;
  }
  owner.incarnation = 0;
  return entry->owner == owner && entry->forwarded_birth == item.pointer.birth;
}

bool unpacks(const BlockVerifier::Item& item, Bytes stored) {
  if (!item.pointer.is_compressed() || item.members.none()) {
    return true;
  }
  return (item.members & ~lfs::members_of_cluster(stored)).none() && lfs::unpack_cluster(stored);
}

}  // namespace

bool BlockVerifier::add(const Item& item) {
  items_.push_back(item);
  if (items_.size() >= batch_blocks_) {
    finish();
  }
  return items_.empty();
}

void BlockVerifier::finish() {
  std::ranges::sort(items_, {}, [](const Item& item) { return item.location.start(); });
  for (std::span<const Item> rest = items_; !rest.empty();) {
    size_t count = 1;
    if (const std::optional<Extent> segment = hooks_.segment_of(rest.front().location.extent)) {
      while (count < rest.size() && segment->contains(rest[count].location.extent)) {
        ++count;
      }
      verify(*segment, rest.first(count));
    } else {
      judge(rest.front(), {.intact = is_intact(rest.front(), rest.front().location, {}) ? 1U : 0U},
            1);
    }
    for (const Item& item : rest.first(count)) {
      verified_ += item.stored_blocks();
    }
    rest = rest.subspan(count);
    hooks_.progressed(verified_);
  }
  items_.clear();
}

// Where `bytes` do not hold it, it is read alone, and then from an array's redundancy.
std::optional<lfs::Summary> BlockVerifier::summary_at(Extent room, Sector place, Bytes bytes) {
  const lfs::Superblock& super = volume_.superblock();
  std::optional<lfs::Summary> summary = lfs::parse_summary(bytes, room, super);
  if (!summary) {
    summary = lfs::read_summary(volume_.arm(), super, room, place);
  }
  return summary ? std::move(summary) : lfs::heal_summary(volume_.arm(), super, room, place);
}

Sector BlockVerifier::tally_copy(Extent segment, Sector place, std::span<const Item> items,
                                 std::span<Tally> tallies) {
  const Bytes bytes =
      raw_.read_in_background({place, items.back().location.extent.end() - segment.start}, buffer_);
  const auto in_copy = [&](Sector sector) { return place + (sector - segment.start); };
  const auto from = [&](Sector sector) {
    return bytes.subspan(std::min((sector - segment.start) * kSectorBytes, bytes.size()));
  };
  std::optional<lfs::Summary> summary = summary_at(segment, place, bytes);
  for (size_t index = 0; index < items.size(); ++index) {
    const Item& item = items[index];
    const Sector start = item.location.start();
    while (summary && summary->partial.end() <= start) {
      const Sector next = summary->partial.end();
      summary = summary_at({next, segment.end() - next}, in_copy(next), from(next));
    }
    lfs::Location copy = item.location;
    copy.extent.start = in_copy(start);
    tallies[index].intact += is_intact(item, copy, from(start)) ? 1 : 0;
    tallies[index].listed += summary && lists(*summary, item) ? 1 : 0;
  }
  return summary ? summary->partial.end() : segment.start;
}

void BlockVerifier::verify(Extent segment, std::span<const Item> items) {
  std::vector<Tally> tallies(items.size());
  const uint64_t written = tally_copy(segment, segment.start, items, tallies) - segment.start;
  const std::optional<Sector> twin = volume_.twins().twin_of(segment.start);
  if (twin) {
    tally_copy(segment, *twin, items, tallies);
  }
  bool sound = true;
  for (size_t index = 0; index < items.size(); ++index) {
    sound = judge(items[index], tallies[index], twin ? 2 : 1) && sound;
  }
  // Partial segments with no block in use count too: only their summaries lead to the later ones.
  const auto visit = [&](Sector place) {
    const Extent partials{place, written};
    const lfs::ArmScheduler::Turn turn = volume_.arm().background_turn(partials);
    return hooks_.visit_partials(partials);
  };
  for (const std::optional<Sector> place : {std::optional(segment.start), twin}) {
    if (place && hooks_.visit_partials && !(sound && visit(*place))) {
      heal_copies(segment, *place, items);
    }
  }
}

void BlockVerifier::heal_copies(Extent segment, Sector place, std::span<const Item> items) {
  if (volume_.device().info().mirrored_bytes == 0) {
    return;
  }
  const auto in_copy = [&](Sector sector) { return place + (sector - segment.start); };
  for (Sector next = segment.start; next < items.back().location.start();) {
    const std::optional<lfs::Summary> summary = lfs::heal_summary(
        volume_.arm(), volume_.superblock(), {next, segment.end() - next}, in_copy(next));
    next = summary ? summary->partial.end() : segment.end();
  }
  for (const Item& item : items) {
    lfs::Location copy = item.location;
    copy.extent.start = in_copy(copy.start());
    if (copy.has_valid_length()) {
      lfs::heal_block(volume_.arm(), copy);
    }
  }
}

// A block that fails is tried again alone: the larger read may have failed for another's sake.
bool BlockVerifier::is_intact(const Item& item, const lfs::Location& location, Bytes bytes) {
  if (location.has_valid_length() && bytes.size() >= location.extent.bytes() &&
      crc32c(bytes.first(location.extent.bytes())) == location.checksum) {
    return unpacks(item, bytes.first(location.extent.bytes()));
  }
  raw_.reader.forget(location.extent);
  if (!item.pointer.is_compressed()) {
    return raw_.reader.read_copy(location) != nullptr;
  }
  const lfs::PackedRef packed = raw_.store.packed().read_stored(location);
  return packed && unpacks(item, packed->bytes);
}

bool BlockVerifier::judge(const Item& item, Tally tally, unsigned copies) {
  if (tally.intact == 0) {
    hooks_.found(item, Fault::kDamaged);
  } else if (tally.listed == 0) {
    hooks_.found(item, Fault::kUnlisted);
  } else if (tally.intact < copies) {
    hooks_.found(item, Fault::kDamagedOnce);
  } else if (tally.listed < copies) {
    hooks_.found(item, Fault::kUnlistedOnce);
  } else {
    return true;
  }
  return false;
}

}  // namespace tracklfs::check
