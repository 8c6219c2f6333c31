#include "lfs/store/store.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace tracklfs::lfs {

Store::Store(const CheckpointRecord& state, BlockReader& reader, Health& health,
             uint64_t cache_bytes, uint64_t idle_cache_bytes)
    : reader_(reader),
      health_(health),
      cache_blocks_(cache_bytes / kBlockBytes),
      tx_(state, readers_, idle_cache_bytes),
      neighbours_(cache_blocks_ + tx_.cache_.idle().capacity()) {
  tx_.packed_ = &packed_;
}

CacheUsage Store::cache_usage() {
  const uint64_t blocks = transact([&](const Transaction& tx) {
    return tx.cache_.size() + packed_.cached_blocks() + tx.dirty().count() +
           tx.listed_inodes_.charged_blocks();
  });
  const IdleCache& idle = tx_.cache_.idle();
  return {.used_bytes = blocks * kBlockBytes,
          .idle_limit_bytes = idle.capacity() * kBlockBytes,
          .idle_used_bytes = idle.resident_bytes()};
}

uint64_t Store::room_for_clean_blocks() const {
  const uint64_t others =
      tx_.dirty().count() + packed_.cached_blocks() + tx_.listed_inodes_.charged_blocks();
  return cache_blocks_ - std::min(others, cache_blocks_ * 3 / 4);
}

void Store::shrink_cache() {
  if (const uint64_t listed = tx_.listed_inodes_.charged_blocks();
      listed > 0 && listed + tx_.dirty().count() > cache_blocks_) {
    tx_.listed_inodes_.reset();
  }
  tx_.cache_.shrink_to(room_for_clean_blocks());
}

NeighbourReadRef Store::neighbours_of(const Miss& miss) {
  const IdleCache& idle = tx_.cache_.idle();
  const uint64_t room = room_for_clean_blocks();
  const uint64_t free = room - std::min(room, tx_.cache_.size()) + idle.capacity() - idle.size();
  return neighbours_.choose(tx_, miss, cache_blocks_ + idle.capacity(), free);
}

void Store::run(void (*body)(const void*, Irreversible&), const void* argument) {
  Loaded loaded;
  std::unique_lock lock(mutex_);
  for (;;) {
    tx_.damaged_ = &loaded.damaged;
    try {
      body(argument, tx_);
      tx_.keep();
      shrink_cache();
      neighbours_.note_transaction();
      return;
    } catch (const Miss& miss) {
      // The way to the missed block may lead through dirty ones, which the undo takes away.
      const NeighbourReadRef neighbours = neighbours_of(miss);
      tx_.undo();
      load(miss, neighbours ? neighbours->blocks : std::span<const Location>(), loaded, lock);
    } catch (const PackedMiss& miss) {
      tx_.undo();
      load_packed(miss.location, loaded, lock);
    } catch (...) {
      tx_.undo();
      throw;
    }
  }
}

void Store::load(const Miss& miss, std::span<const Location> neighbours, Loaded& loaded,
                 std::unique_lock<std::mutex>& lock) {
  std::vector<std::shared_ptr<Block>> blocks;
  std::vector<BlockRead> reads;
  const ReadPass pass(tx_);
  lock.unlock();
  for (const std::span<const Location> part : {std::span(miss.blocks), neighbours}) {
    for (const Location& location : part) {
      blocks.push_back(allocate_block());
      reads.push_back({location, *blocks.back()});
    }
  }
  const bool has_failed = !neighbours.empty() && !reader_.read_together(reads);
  if (!reads.empty() && !reads.front().intact) {
    reader_.read(std::span(reads).first(miss.blocks.size()),
                 miss.content == Content::kMetadata && !has_failed
                     ? BlockReader::Neighbours::kRelated
                     : BlockReader::Neighbours::kUnrelated);
  }
  lock.lock();
  if (has_failed) {
    neighbours_.note_failure();
  }
  tx_.listed_inodes_.note_reads(miss.blocks.size());
  for (size_t slot = miss.blocks.size(); slot < reads.size(); ++slot) {
    if (reads[slot].intact && !tx_.is_cached(reads[slot].location)) {
      tx_.cache(reads[slot].location, std::move(blocks[slot]), miss.content);
    }
  }
  for (size_t slot = 0; slot < miss.blocks.size(); ++slot) {
    const Location& location = reads[slot].location;
    if (reads[slot].intact) {
      if (!tx_.find(location)) {
        tx_.cache(location, std::move(blocks[slot]), miss.content);
      }
      loaded.blocks.push_back(tx_.find(location));
    } else {
      note_damaged(location, loaded);
    }
  }
}

void Store::load_packed(const Location& location, Loaded& loaded,
                        std::unique_lock<std::mutex>& lock) {
  const ReadPass pass(tx_);
  lock.unlock();
  loaded.unpacked.push_back(packed_.load(location));
  lock.lock();
  if (!loaded.unpacked.back()) {
    note_damaged(location, loaded);
  }
}

void Store::note_damaged(const Location& location, Loaded& loaded) {
  loaded.damaged.push_back(location);
  if (health_.note_damage(location.start())) {
    log(Severity::kError, "the block at offset {} is damaged; lfsctl scrub names its file",
        byte_offset(location.start()));
  }
}

}  // namespace tracklfs::lfs
