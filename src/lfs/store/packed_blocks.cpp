#include "lfs/store/packed_blocks.hpp"

#include <algorithm>

namespace tracklfs::lfs {
namespace {

std::shared_ptr<Packed> room_for(const Location& location) {
  return std::make_shared<Packed>(
      Packed{location.kind, std::vector<std::byte>(location.extent.bytes()), location.checksum});
}

}  // namespace

// Packed bytes that some blocks of a read lie in.
struct PackedBlocks::Unit {
  Location location;
  std::vector<size_t> wanted;  // among those blocks
  UnpackedRef unpacked;
  PackedRef packed;
  bool read_ahead = true;
};

void PackedBlocks::note_placed(const Location& location, PackedRef packed, UnpackedRef unpacked) {
  {
    const std::lock_guard lock(mutex_);
    unwritten_[location.start()] = std::move(packed);
    uncache(location.start());
  }
  if (unpacked) {
    cache(location, std::move(unpacked));
  }
}

void PackedBlocks::note_written(Extent partial) {
  const std::lock_guard lock(mutex_);
  unwritten_.erase(unwritten_.lower_bound(partial.start), unwritten_.lower_bound(partial.end()));
}

UnpackedRef PackedBlocks::find(const Location& location) {
  const std::lock_guard lock(mutex_);
  const auto found = by_sector_.find(location.start().value);
  if (found == by_sector_.end() || found->second->location != location) {
    return nullptr;
  }
  cached_.splice(cached_.begin(), cached_, found->second);
  return found->second->unpacked;
}

PackedRef PackedBlocks::find_unwritten(const Location& location) {
  const std::lock_guard lock(mutex_);
  const auto found = unwritten_.find(location.start());
  return found != unwritten_.end() && found->second->checksum == location.checksum ? found->second
                                                                                   : nullptr;
}

void PackedBlocks::uncache(Sector sector) {
  if (const auto found = by_sector_.find(sector.value); found != by_sector_.end()) {
    cached_blocks_ -= found->second->unpacked->members().count();
    cached_.erase(found->second);
    by_sector_.erase(found);
  }
}

UnpackedRef PackedBlocks::cache(const Location& location, UnpackedRef unpacked) {
  static constexpr size_t kMaxHeldPassed = 16;
  const std::lock_guard lock(mutex_);
  if (const auto found = by_sector_.find(location.start().value);
      found != by_sector_.end() && found->second->location == location) {
    return found->second->unpacked;
  }
  uncache(location.start());
  cached_blocks_ += unpacked->members().count();
  cached_.push_front({location, unpacked});
  by_sector_.emplace(location.start().value, cached_.begin());
  for (size_t passed = 0; cached_blocks_ > max_cached_blocks_ && passed < kMaxHeldPassed;) {
    if (cached_.back().unpacked.use_count() == 1) {
      uncache(cached_.back().location.start());
    } else {
      cached_.splice(cached_.begin(), cached_, std::prev(cached_.end()));
      ++passed;
    }
  }
  return unpacked;
}

PackedRef PackedBlocks::read_stored(const Location& location) {
  if (PackedRef unwritten = find_unwritten(location)) {
    return unwritten;
  }
  const std::shared_ptr<Packed> packed = room_for(location);
  BlockRead read{location, packed->bytes};
  reader_.read({&read, 1});
  return read.intact ? packed : nullptr;
}

UnpackedRef PackedBlocks::load(const Location& location) {
  const PackedRef packed = read_stored(location);
  UnpackedRef unpacked = packed ? unpack(*packed) : nullptr;
  return unpacked ? cache(location, std::move(unpacked)) : nullptr;
}

std::vector<PackedBlocks::Unit> PackedBlocks::units_of(std::span<const BlockRead> blocks) {
  std::vector<Unit> units;
  for (size_t slot = 0; slot < blocks.size(); ++slot) {
    const Location& location = blocks[slot].location;
    if (!location.is_packed()) {
      continue;
    }
    // Overwrites may have put other units between the blocks of a cluster.
    const auto near = std::span(units).last(std::min<size_t>(units.size(), kClusterBlocks));
    if (const auto known = std::ranges::find(near, location, &Unit::location);
        known != near.end()) {
      known->wanted.push_back(slot);
    } else {
      units.push_back({location, {slot}, find(location), find_unwritten(location)});
    }
  }
  return units;
}

void PackedBlocks::deliver_from(Unit& unit, std::span<BlockRead> blocks,
                                std::span<const BlockIndex> indices) {
  UnpackedRef unpacked = std::move(unit.unpacked);
  if (!unpacked && unit.packed) {
    unpacked = unpack(*unit.packed);
    if (unpacked && unit.wanted.size() < unpacked->members().count()) {
      cache(unit.location, unpacked);  // the next read may want the rest
    }
  }
  for (const size_t slot : unit.wanted) {
    BlockRead& block = blocks[slot];
    const Block* contents = unpacked ? unpacked->at(indices[slot]).get() : nullptr;
    block.read_ahead = unit.read_ahead;
    block.intact = contents != nullptr;
    if (block.intact) {
      copy_bytes(block.out, Bytes(*contents).subspan(block.skip_bytes, block.out.size()));
    }
  }
}

void PackedBlocks::read(std::span<BlockRead> blocks, std::span<const BlockIndex> indices,
                        BlockReader::Neighbours neighbours) {
  std::vector<Unit> units = units_of(blocks);
  if (units.empty()) {
    reader_.read(blocks, neighbours);
    return;
  }
  // In the file's order. Each serves a plain block, or a unit that is not in memory.
  std::vector<BlockRead> reads;
  std::vector<std::pair<size_t, Unit*>> served;
  auto unit = units.begin();
  for (size_t slot = 0; slot < blocks.size(); ++slot) {
    if (!blocks[slot].location.is_packed()) {
      reads.push_back(blocks[slot]);
      served.emplace_back(slot, nullptr);
    } else if (unit != units.end() && unit->wanted.front() == slot) {
      if (!unit->unpacked && !unit->packed) {
        const std::shared_ptr<Packed> packed = room_for(unit->location);
        reads.push_back({unit->location, packed->bytes});
        served.emplace_back(slot, &*unit);
        unit->packed = packed;
      }
      ++unit;
    }
  }
  reader_.read(reads, neighbours);
  for (size_t read = 0; read < reads.size(); ++read) {
    if (const auto [slot, its_unit] = served[read]; its_unit == nullptr) {
      blocks[slot] = reads[read];
    } else {
      its_unit->read_ahead = reads[read].read_ahead;
      its_unit->packed = reads[read].intact ? its_unit->packed : nullptr;
    }
  }
  for (Unit& each : units) {
    deliver_from(each, blocks, indices);
  }
}

}  // namespace tracklfs::lfs
