#include "lfs/store/store.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace tracklfs::lfs {

Store::Store(const CheckpointRecord& state, BlockReader& reader, Health& health,
             uint64_t cache_bytes)
    : reader_(reader),
      health_(health),
      cache_blocks_(cache_bytes / kBlockBytes),
      tx_(state, readers_) {
  tx_.packed_ = &packed_;
}

void Store::run(void (*body)(const void*, Irreversible&), const void* argument) {
  Loaded loaded;
  std::unique_lock lock(mutex_);
  for (;;) {
    tx_.damaged_ = &loaded.damaged;
    try {
      body(argument, tx_);
      tx_.keep();
      tx_.cache_.shrink_to(cache_blocks_ - std::min(tx_.dirty().count() + packed_.cached_blocks(),
                                                    cache_blocks_ * 3 / 4));
      return;
    } catch (const Miss& miss) {
      tx_.undo();
      load(miss, loaded, lock);
    } catch (const PackedMiss& miss) {
      tx_.undo();
      load_packed(miss.location, loaded, lock);
    } catch (...) {
      tx_.undo();
      throw;
    }
  }
}

void Store::load(const Miss& miss, Loaded& loaded, std::unique_lock<std::mutex>& lock) {
  std::vector<std::shared_ptr<Block>> blocks;
  std::vector<BlockRead> reads;
  const ReadPass pass(tx_);
  lock.unlock();
  for (const Location& location : miss.blocks) {
    blocks.push_back(allocate_block());
    reads.push_back({location, *blocks.back()});
  }
  reader_.read(reads, miss.content == Content::kMetadata ? BlockReader::Neighbours::kRelated
                                                         : BlockReader::Neighbours::kUnrelated);
  lock.lock();
  for (size_t slot = 0; slot < reads.size(); ++slot) {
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
