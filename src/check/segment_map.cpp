#include "check/segment_map.hpp"

#include <algorithm>

#include "check/salvage.hpp"
#include "lfs/store/tree.hpp"

namespace tracklfs::check {

SegmentMap::SegmentMap(lfs::Volume& volume, const Progress& progress,
                       std::vector<Finding>& findings)
    : volume_(volume) {
  const size_t earlier_findings = findings.size();
  bool in_gap = false;
  for (uint64_t number = 0; number < volume_.shape().usage_pages; ++number) {
    const size_t first = segments_.size();
    const bool is_past_device =
        volume_.segments().page_start(number) >= volume_.device().info().whole().end();
    if (is_past_device && first == volume_.totals().segments) {
      break;
    }
    if (!read_page(number, findings)) {
      if (!std::exchange(in_gap, true)) {
        findings.push_back({"", fmt::format("the usage table is damaged from page {}", number)});
      }
      if (is_past_device) {
        break;
      }
    } else if (in_gap && first < segments_.size()) {
      const std::vector<Segment> page(segments_.begin() + static_cast<ptrdiff_t>(first),
                                      segments_.end());
      segments_.resize(first);
      salvage_until(page.front().entry.extent().start, progress);
      std::ranges::copy(page, std::back_inserter(segments_));
      in_gap = false;
    }
  }
  if (in_gap) {
    salvage_until(volume_.shape().segment_area.end(), progress);
  }
  if (findings.size() == earlier_findings) {
    compare_totals(findings);
  }
  drop_reserved(findings);
  check_pairs(findings);
}

// Afterwards only the segments of sound pairs name a twin. Any other copy counts for nothing.
void SegmentMap::check_pairs(std::vector<Finding>& findings) {
  const Extent device = volume_.device().info().whole();
  std::vector<bool> sound(segments_.size());
  for (size_t index = 0; index < segments_.size(); ++index) {
    const lfs::SegmentEntry& entry = segments_[index].entry;
    const size_t other = entry.is_original() ? index_from({entry.twin}) : segments_.size();
    if (other < segments_.size() && lfs::is_sound_pair(entry, segments_[other].entry) &&
        device.contains(segments_[other].entry.extent())) {
      sound[index] = sound[other] = true;
    }
  }
  uint64_t broken = 0;
  for (size_t index = 0; index < segments_.size(); ++index) {
    if (!sound[index]) {
      broken += segments_[index].entry.is_paired() ? 1 : 0;
      segments_[index].entry.set_twin({}, false);
    }
  }
  if (broken > 0) {
    findings.push_back({"", fmt::format("segments that have lost their twin: {}", broken)});
  }
  has_lost_pairs_ = broken > 0 || std::ranges::any_of(segments_, &Segment::salvaged);
}

std::optional<size_t> SegmentMap::partner_of(size_t index) const {
  const Sector twin{index < segments_.size() ? segments_[index].entry.twin.value() : 0};
  return twin != Sector{} ? std::optional(index_from(twin)) : std::nullopt;
}

// Old summaries may speak of segments that have since made way.
void SegmentMap::drop_reserved(std::vector<Finding>& findings) {
  for (const Extent reserved : volume_.superblock().reserved_extents()) {
    const size_t index = index_from(reserved.start);
    while (index < segments_.size() && segments_[index].entry.extent().overlaps(reserved)) {
      if (!segments_[index].salvaged) {
        findings.push_back({"", "the usage table has a segment in a reserved place"});
      }
      segments_.erase(segments_.begin() + static_cast<ptrdiff_t>(index));
    }
  }
}

Sector SegmentMap::end() const {
  return segments_.empty() ? volume_.shape().segment_area.start
                           : segments_.back().entry.extent().end();
}

bool SegmentMap::read_page(uint64_t number, std::vector<Finding>& findings) {
  lfs::UsagePage page;
  try {
    page = raw_.store.transact([&](const lfs::Transaction& tx) {
      if (lfs::TreeReader(tx, tx.state().usage_table).find({number}).is_hole() &&
          segments_.size() != tx.totals().segments) {  // a resize may lack the last pages
        fail(EIO);
      }
      return raw_.usage.page(tx, number);
    });
  } catch (const Error&) {
    return false;
  }
  if (page.count > 0 && page.entries[0].extent().start < end()) {
    return false;
  }
  for (const lfs::SegmentEntry& entry : page.segments()) {
    segments_.push_back({entry});
  }
  try {
    if (raw_.store.transact([&](const lfs::Transaction& tx) {
          return raw_.usage.index_from(tx, number).front();
        }) != lfs::index_entry_of(page, volume_.superblock())) {
      findings.push_back({"", "the usage table's index disagrees with the table"});
    }
  } catch (const Error&) {
    findings.push_back({"", "the usage table's index is damaged"});
  }
  return true;
}

void SegmentMap::salvage_until(Sector limit, const Progress& progress) {
  for (const lfs::SegmentEntry& entry :
       find_segments(volume_.device(), volume_.superblock(), {end(), limit - end()},
                     volume_.totals().longest_segment_sectors, progress)) {
    const size_t size = segments_.size();
    const bool page_is_full =
        size >= lfs::kSegmentsPerPage &&
        raw_.usage.page_of(segments_[size - lfs::kSegmentsPerPage].entry.extent().start) ==
            raw_.usage.page_of(entry.extent().start);
    if (!page_is_full) {
      segments_.push_back({.entry = entry, .salvaged = true});
    }
  }
}

void SegmentMap::compare_totals(std::vector<Finding>& findings) const {
  lfs::Totals sums{.segments = segments_.size()};
  for (const Segment& segment : segments_) {
    const lfs::SegmentEntry& entry = segment.entry;
    const uint64_t capacity = lfs::blocks_fitting(entry.sectors, volume_.superblock());
    sums.longest_segment_sectors = std::max(sums.longest_segment_sectors, entry.sectors);
    sums.segment_sectors += entry.sectors;
    sums.aligned_sectors += entry.is_aligned() ? entry.sectors.value() : 0;
    sums.capacity_blocks += capacity;
    sums.empty_blocks += entry.is_empty() ? capacity : 0;
    sums.live_sectors += entry.live_sectors;
  }
  const lfs::Totals totals =
      raw_.store.transact([&](const lfs::Transaction& tx) { return tx.totals(); });
  bool agree = totals.longest_segment_sectors >= sums.longest_segment_sectors;
  for (const auto field :
       {&lfs::Totals::segments, &lfs::Totals::segment_sectors, &lfs::Totals::aligned_sectors,
        &lfs::Totals::capacity_blocks, &lfs::Totals::empty_blocks, &lfs::Totals::live_sectors}) {
    agree = agree && totals.*field == sums.*field;
  }
  if (!agree) {
    findings.push_back({"", "the checkpoint's sums disagree with the usage table"});
  }
}

size_t SegmentMap::index_from(Sector sector) const {
  const auto found = std::ranges::partition_point(
      segments_, [&](const Segment& segment) { return segment.entry.extent().end() <= sector; });
  return found - segments_.begin();
}

std::optional<size_t> SegmentMap::index_of(Extent extent) const {
  const size_t index = index_from(extent.start);
  const bool holds = index < segments_.size() && segments_[index].entry.extent().contains(extent) &&
                     !segments_[index].entry.is_copy();
  return holds ? std::optional(index) : std::nullopt;
}

std::optional<Extent> SegmentMap::segment_of(Extent extent) const {
  const std::optional<size_t> index = index_of(extent);
  return index ? std::optional(segments_[*index].entry.extent()) : std::nullopt;
}

bool SegmentMap::has_stuck() const {
  return std::ranges::any_of(segments_, &lfs::SegmentEntry::is_stuck, &Segment::entry);
}

std::vector<Extent> SegmentMap::in_use() const {
  std::vector<Extent> extents;
  for (const Segment& segment : segments_) {
    if (segment.salvaged || (!segment.entry.is_empty() && !segment.entry.is_copy())) {
      extents.push_back(segment.entry.extent());
    }
  }
  return extents;
}

void SegmentMap::pin(Extent extent) {
  for (size_t index = index_from(extent.start);
       index < segments_.size() && segments_[index].entry.extent().overlaps(extent); ++index) {
    segments_[index].pinned = true;
    segments_[partner_of(index).value_or(index)].pinned = true;
  }
}

void SegmentMap::start_counting() {
  for (Segment& segment : segments_) {
    segment.counted_sectors = 0;
  }
  raw_.store.transact([&](const lfs::Transaction& tx) {
    for (const lfs::UsageChange& change : tx.usage_changes()) {
      if (change.kind != lfs::UsageChange::Kind::kDeath) {
        pin(change.extent);
      }
    }
  });
}

void SegmentMap::count(Extent block, lfs::Generation birth) {
  if (const std::optional<size_t> index = index_of(block)) {
    Segment& segment = segments_[*index];
    segment.counted_sectors += static_cast<uint32_t>(block.sectors);
    segment.pinned = true;
    segment.entry.written =
        std::max(segment.entry.written, le32(birth < lfs::kBirthIsTwin ? birth : 0));
    if (const std::optional<size_t> partner = partner_of(*index)) {
      Segment& copy = segments_[*partner];
      copy.counted_sectors = segment.counted_sectors;
      copy.pinned = true;
      copy.entry.written = segment.entry.written;
    }
  } else {
    pin(block);
  }
}

std::map<size_t, int64_t> SegmentMap::pending_changes() const {
  std::map<size_t, int64_t> pending;
  raw_.store.transact([&](const lfs::Transaction& tx) {
    for (const lfs::UsageChange& change : tx.usage_changes()) {
      if (change.kind == lfs::UsageChange::Kind::kDeath) {
        continue;  // its block counts until it has been judged
      }
      const auto sectors = static_cast<int64_t>(change.extent.sectors);
      const size_t index = index_from(change.extent.start);
      pending[index] += change.kind == lfs::UsageChange::Kind::kClaim ? sectors : -sectors;
      if (const std::optional<size_t> partner = partner_of(index)) {
        pending[*partner] = pending[index];
      }
    }
  });
  return pending;
}

SegmentMap::SalvageOrder SegmentMap::sort_for_salvage() const {
  std::map<size_t, int64_t> pending = pending_changes();
  SalvageOrder order;
  for (size_t index = 0; index < segments_.size(); ++index) {
    const Segment& segment = segments_[index];
    const lfs::SegmentEntry& entry = segment.entry;
    const int64_t change = pending.contains(index) ? pending[index] : 0;
    if (entry.is_copy()) {
      continue;
    }
    if (segment.salvaged || entry.live_sectors + change != segment.counted_sectors) {
      order.with_unreached.push_back(entry.extent());
    } else if (!entry.is_empty() || entry.emptied != 0) {
      order.others.push_back(entry.extent());
    }
  }
  return order;
}

void SegmentMap::compare(std::vector<Finding>& findings) {
  const std::map<size_t, int64_t> pending = pending_changes();
  const lfs::Generation generation =
      raw_.store.transact([](const lfs::Transaction& tx) { return tx.generation(); });
  std::string first;
  uint64_t wrong = 0;
  for (size_t index = 0; index < segments_.size(); ++index) {
    const auto& [entry, counted, salvaged, pinned] = segments_[index];
    const auto change = pending.find(index);
    const int64_t recorded = entry.live_sectors + (change == pending.end() ? 0 : change->second);
    if (!salvaged && (recorded != counted || entry.emptied > generation) && wrong++ == 0) {
      first = fmt::format("the first, at offset {}, holds {} live bytes and not {}",
                          byte_offset(entry.extent().start), counted * kSectorBytes,
                          recorded * static_cast<int64_t>(kSectorBytes));
    }
  }
  if (wrong > 0) {
    findings.push_back(
        {"", fmt::format("the usage table is wrong about {} segments; {}", wrong, first)});
  }
}

void SegmentMap::install() {
  const lfs::Generation generation = raw_.store.transact([&](lfs::Irreversible& tx) {
    raw_.usage.clear(tx);
    if (has_lost_pairs_) {
      tx.state().all_twinned = 0;
    }
    return tx.generation();
  });
  auto next = segments_.begin();
  for (uint64_t number = 0; number < volume_.shape().usage_pages; ++number) {
    std::vector<lfs::SegmentEntry> page;
    for (; next != segments_.end() && raw_.usage.page_of(next->entry.extent().start) == number;
         ++next) {
      lfs::SegmentEntry& entry = page.emplace_back(next->entry);
      entry.live_sectors = next->counted_sectors;
      entry.flags &= static_cast<uint8_t>(~lfs::SegmentEntry::kStuck);
      entry.written = entry.is_empty() ? 0 : entry.written.value();
      entry.emptied = next->pinned || entry.emptied == generation ? generation : 0;
    }
    raw_.store.transact([&](lfs::Irreversible& tx) { raw_.usage.recut(tx, number, page); });
  }
}

}  // namespace tracklfs::check
