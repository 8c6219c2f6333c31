#include "lfs/check/block_verifier.hpp"

#include <algorithm>

#include "base/crc32c.hpp"
#include "lfs/io/background_read.hpp"

namespace lfs {
namespace {

bool lists(const Summary& summary, const BlockVerifier::Item& item) {
  const Sector first = summary.block_sector(0);
  const uint64_t slot = (item.pointer.sector() - first) / kSectorsPerBlock;
  return item.pointer.sector() >= first && slot < summary.owners.size() &&
         summary.block_sector(slot) == item.pointer.sector() && summary.owners[slot] == item.owner;
}

}  // namespace

void BlockVerifier::add(const Pointer& pointer, const Owner& owner) {
  items_.push_back({pointer, owner});
  if (items_.size() >= batch_blocks_) {
    finish();
  }
}

void BlockVerifier::finish() {
  std::ranges::sort(items_, {}, [](const Item& item) { return item.pointer.sector(); });
  for (std::span<const Item> rest = items_; !rest.empty();) {
    size_t count = 1;
    if (const std::optional<Extent> segment = hooks_.segment_of(rest.front().pointer.extent())) {
      while (count < rest.size() && segment->contains(rest[count].pointer.extent())) {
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

Bytes BlockVerifier::read(Extent extent) {
  const IoRequest request = read_in_background(parts_.device, parts_.arbiter, extent, buffer_);
  return request.error == 0 ? request.data : Bytes();
}

// Where `bytes` do not hold it, it is read alone, and then from an array's redundancy.
std::optional<Summary> BlockVerifier::summary_at(Extent room, Bytes bytes) {
  const auto parse = [&](Bytes from) { return parse_summary(from, room, parts_.super); };
  if (std::optional<Summary> summary = parse(bytes)) {
    return summary;
  }
  const uint64_t sector_bytes = parts_.device.info().logical_sector_bytes;
  const uint64_t skip = byte_offset(room.start) % sector_bytes;
  const Sector start = room.start - skip / kSectorBytes;
  AlignedBuffer buffer(round_up(
      skip + summary_sectors_for(room.sectors, parts_.super) * kSectorBytes, sector_bytes));
  const auto is_right = [&](Bytes from) { return parse(from.subspan(skip)).has_value(); };
  IoRequest request = IoRequest::read(start, buffer.bytes());
  parts_.device.execute(request);
  const bool intact = (request.error == 0 && is_right(buffer.bytes())) ||
                      parts_.device.heal(start, buffer.bytes(), is_right);
  return intact ? parse(buffer.bytes().subspan(skip)) : std::nullopt;
}

void BlockVerifier::verify(Extent segment, std::span<const Item> items) {
  const Bytes bytes = read({segment.start, items.back().pointer.extent().end() - segment.start});
  const auto from = [&](Sector sector) {
    return bytes.subspan(std::min((sector - segment.start) * kSectorBytes, bytes.size()));
  };
  std::optional<Summary> summary = summary_at(segment, bytes);
  bool sound = true;
  for (const Item& item : items) {
    while (summary && summary->piece.end() <= item.pointer.sector()) {
      const Sector next = summary->piece.end();
      summary = summary_at({next, segment.end() - next}, from(next));
    }
    sound = judge(item, from(item.pointer.sector()), summary && lists(*summary, item)) && sound;
  }
  // Pieces with no block in use count too: only their summaries lead to the later ones.
  if (sound && hooks_.visit_pieces) {
    const Arbiter::Turn turn = parts_.arbiter.background_turn();
    hooks_.visit_pieces({segment.start, summary->piece.end() - segment.start});
  }
}

// A block that fails is tried again alone: the larger read may have failed for another's sake.
bool BlockVerifier::judge(const Item& item, Bytes bytes, bool listed) {
  if (bytes.empty() || crc32c(bytes.first(kBlockBytes)) != item.pointer.checksum) {
    parts_.reader.forget(item.pointer.extent());
    if (!parts_.reader.read(item.pointer)) {
      hooks_.found(item, Fault::kDamaged);
      return false;
    }
  }
  if (!listed) {
    hooks_.found(item, Fault::kUnlisted);
  }
  return listed;
}

}  // namespace lfs
