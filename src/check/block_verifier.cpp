#include "check/block_verifier.hpp"

#include <algorithm>

#include "base/crc32c.hpp"
#include "lfs/io/summary_reader.hpp"

namespace tracklfs::check {
namespace {

bool lists(const lfs::Summary& summary, const BlockVerifier::Item& item) {
  const auto entry = std::ranges::lower_bound(summary.entries, item.location.extent, {},
                                              &lfs::Summary::Entry::extent);
  return entry != summary.entries.end() && entry->extent == item.location.extent &&
         entry->owner == item.owner;
}

}  // namespace

void BlockVerifier::add(const lfs::Location& location, const lfs::Owner& owner) {
  items_.push_back({location, owner});
  if (items_.size() >= batch_blocks_) {
    finish();
  }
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
      judge(rest.front(), {}, false);
    }
    rest = rest.subspan(count);
    hooks_.progressed(verified_ += count);
  }
  items_.clear();
}

// Where `bytes` do not hold it, it is read alone, and then from an array's redundancy.
std::optional<lfs::Summary> BlockVerifier::summary_at(Extent room, Bytes bytes) {
  const lfs::Superblock& super = volume_.superblock();
  std::optional<lfs::Summary> summary = lfs::parse_summary(bytes, room, super);
  if (!summary) {
    summary = lfs::read_summary(volume_.arm(), super, room);
  }
  return summary ? std::move(summary) : lfs::heal_summary(volume_.arm(), super, room);
}

void BlockVerifier::verify(Extent segment, std::span<const Item> items) {
  const Bytes bytes = raw_.read_in_background(
      {segment.start, items.back().location.extent.end() - segment.start}, buffer_);
  const auto from = [&](Sector sector) {
    return bytes.subspan(std::min((sector - segment.start) * kSectorBytes, bytes.size()));
  };
  std::optional<lfs::Summary> summary = summary_at(segment, bytes);
  bool sound = true;
  for (const Item& item : items) {
    while (summary && summary->partial.end() <= item.location.start()) {
      const Sector next = summary->partial.end();
      summary = summary_at({next, segment.end() - next}, from(next));
    }
    sound = judge(item, from(item.location.start()), summary && lists(*summary, item)) && sound;
  }
  // Partial segments with no block in use count too: only their summaries lead to the later ones.
  if (sound && hooks_.visit_partials) {
    const Extent partials{segment.start, summary->partial.end() - segment.start};
    const lfs::ArmScheduler::Turn turn = volume_.arm().background_turn(partials);
    hooks_.visit_partials(partials);
  }
}

// A block that fails is tried again alone: the larger read may have failed for another's sake.
bool BlockVerifier::judge(const Item& item, Bytes bytes, bool listed) {
  if (!item.location.has_valid_length() || bytes.size() < kBlockBytes ||
      crc32c(bytes.first(kBlockBytes)) != item.location.checksum) {
    raw_.reader.forget(item.location.extent);
    if (!raw_.reader.read(item.location)) {
      hooks_.found(item, Fault::kDamaged);
      return false;
    }
  }
  if (!listed) {
    hooks_.found(item, Fault::kUnlisted);
  }
  return listed;
}

}  // namespace tracklfs::check
