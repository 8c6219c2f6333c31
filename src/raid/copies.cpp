#include "raid/copies.hpp"

#include <algorithm>
#include <cstring>

#include "raid/row_grid.hpp"

namespace tracklfs::raid {
namespace {

// The first piece of that member's copy.
Extent first_piece(const MemberSet& member_set, size_t member, Extent extent) {
  const StripeMap& map = member_set.map();
  const auto until = [&](Sector end) { return std::min(end, extent.end()) - extent.start; };
  if (map.is_identity()) {
    return {member_set.front(extent.start),
            extent.start < kMovedFront.end() ? until(kMovedFront.end()) : extent.sectors};
  }
  if (extent.start < map.start()) {
    return {member_set.front(extent.start), until(map.start())};
  }
  const Stripe stripe = map.stripe_at(extent.start);
  return {map.chunk_start(stripe, member) + (extent.start - stripe.extent.start),
          until(stripe.extent.end())};
}

}  // namespace

std::vector<Extent> copy_on(const MemberSet& member_set, size_t member, Extent extent) {
  std::vector<Extent> pieces;
  while (extent.sectors > 0) {
    const Extent piece = first_piece(member_set, member, extent);
    if (!pieces.empty() && pieces.back().end() == piece.start) {
      pieces.back().sectors += piece.sectors;
    } else {
      pieces.push_back(piece);
    }
    extent = {extent.start + piece.sectors, extent.sectors - piece.sectors};
  }
  return pieces;
}

void add_for_copy(MemberBatch& batch, const MemberSet& member_set, size_t member,
                  const Drive& drive, const device::IoRequest& request) {
  MutableBytes rest = request.data;
  for (const Extent piece : copy_on(member_set, member, request.extent())) {
    batch.add(member, drive,
              {request.kind, piece.start, rest.first(piece.bytes()), request.durable});
    rest = rest.subspan(piece.bytes());
  }
}

Copies::Copies(MemberSet& member_set, Extent extent)
    : member_set_(member_set), extent_(extent), copies_(member_set.size()) {
  MemberBatch batch;
  for (size_t member = 0; member < copies_.size(); ++member) {
    const Drive drive = member_set.readable(member);
    Copy& copy = copies_[member];
    copy.has_block.assign(blocks(), drive != nullptr);
    if (drive) {
      copy.buffer = AlignedBuffer(extent.bytes());
      add_for_copy(batch, member_set, member, drive,
                   device::IoRequest::read(extent.start, copy.buffer.bytes()));
    }
  }
  batch.execute();
  for (const MemberBatch::Part& part : batch.parts()) {
    if (part.request.error != 0 && !of(part.member).empty()) {
      copies_[part.member].has_block.assign(blocks(), false);
      member_set.note_read_error(part.member);
    }
  }
}

Bytes Copies::of(size_t member) const {
  const Copy& copy = copies_[member];
  const bool whole =
      std::find(copy.has_block.begin(), copy.has_block.end(), false) == copy.has_block.end();
  return whole ? copy.buffer.bytes() : Bytes();
}

bool Copies::agree() const {
  Bytes first;
  for (size_t member = 0; member < copies_.size(); ++member) {
    if (!was_tried(member)) {
      continue;
    }
    const Bytes copy = of(member);
    if (copy.empty() ||
        (!first.empty() && std::memcmp(first.data(), copy.data(), copy.size()) != 0)) {
      return false;
    }
    first = copy;
  }
  return true;
}

Extent Copies::extent_of(uint64_t first_block, uint64_t count) const {
  const Sector start = extent_.start + first_block * kSectorsPerBlock;
  return {start, std::min(count * kSectorsPerBlock, extent_.end() - start)};
}

bool Copies::any_has(uint64_t block) const {
  return std::ranges::any_of(copies_, [&](const Copy& copy) { return copy.has_block[block]; });
}

// A dying drive takes long over each failure, so a long run of them ends the attempt.
void Copies::reread_by_block(size_t member) {
  static constexpr unsigned kMaxFailuresInARow = 32;
  const Drive drive = member_set_.readable(member);
  Copy& copy = copies_[member];
  unsigned failures = 0;
  for (uint64_t block = 0; drive && block < blocks() && failures < kMaxFailuresInARow; ++block) {
    const Extent extent = extent_of(block, 1);
    MemberBatch batch;
    add_for_copy(
        batch, member_set_, member, drive,
        device::IoRequest::read(extent.start, bytes_for(extent, extent_, copy.buffer.bytes())));
    batch.execute();
    copy.has_block[block] = batch.succeeded();
    failures = batch.succeeded() ? 0 : failures + 1;
  }
}

uint64_t Copies::piece_together(MutableBytes data) {
  for (size_t member = 0; member < copies_.size(); ++member) {
    if (was_tried(member) && of(member).empty()) {
      reread_by_block(member);
    }
  }
  uint64_t lost = 0;
  for (uint64_t block = 0; block < blocks(); ++block) {
    const Extent extent = extent_of(block, 1);
    const auto source = std::ranges::find_if(
        copies_, [&](const Copy& copy) -> bool { return copy.has_block[block]; });
    if (source == copies_.end()) {
      zero_bytes(bytes_for(extent, extent_, data));
      ++lost;
    } else {
      copy_bytes(bytes_for(extent, extent_, data),
                 bytes_for(extent, extent_, source->buffer.bytes()));
    }
  }
  return lost;
}

void Copies::repair_unreadable(Bytes data) {
  for (size_t member = 0; member < copies_.size(); ++member) {
    for (uint64_t first = 0, end = 0; was_tried(member) && first < blocks(); first = end + 1) {
      end = first;
      while (end < blocks() && !copies_[member].has_block[end] && any_has(end)) {
        ++end;
      }
      const Extent run = extent_of(first, end - first);
      if (end > first && rewrite_copy(member_set_, member, run.start,
                                      data.subspan(first * kBlockBytes, run.bytes()))) {
        member_set_.count_repair(member, end - first);
      }
    }
  }
}

bool rewrite_copy(MemberSet& member_set, size_t member, Sector start, Bytes data) {
  if (!member_set.writable(member) || !member_set.prepare_to_repair()) {
    return false;
  }
  MemberBatch batch;
  for (const Drive& drive : member_set.writers(member)) {
    add_for_copy(batch, member_set, member, drive, device::IoRequest::write(start, data, true));
  }
  batch.execute();
  return member_set.record_results(batch) && member_set.writable(member);
}

}  // namespace tracklfs::raid
