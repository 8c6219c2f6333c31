#include "lfs/store/store.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace lfs {

Store::ReadPass::ReadPass(Store& store) : store_(store), epoch_(store.generation() % 2) {
  const std::lock_guard lock(store_.readers_mutex_);
  ++store_.readers_[epoch_];
}

Store::ReadPass::~ReadPass() {
  const std::lock_guard lock(store_.readers_mutex_);
  if (--store_.readers_[epoch_] == 0) {
    store_.reader_left_.notify_all();
  }
}

Store::Store(const CheckpointRecord& state, BlockReader& reader, Health& health,
             uint64_t cache_bytes)
    : reader_(reader),
      health_(health),
      cache_blocks_(cache_bytes / kBlockBytes),
      state_(state),
      kept_totals_(state.totals) {}

void Store::wait_for_readers(Generation generation) {
  std::unique_lock lock(readers_mutex_);
  reader_left_.wait(lock, [&] { return readers_[generation % 2] == 0; });
}

void Store::run(void (*body)(const void*), const void* argument) {
  Loaded loaded;
  std::unique_lock lock(mutex_);
  for (;;) {
    loaded_ = &loaded;
    try {
      body(argument);
      keep();
      cache_.shrink_to(cache_blocks_ - std::min(dirty_.count(), cache_blocks_ * 3 / 4));
      return;
    } catch (const Miss& miss) {
      undo();
      load(miss, loaded, lock);
    } catch (...) {
      undo();
      throw;
    }
  }
}

void Store::load(const Miss& miss, Loaded& loaded, std::unique_lock<std::mutex>& lock) {
  std::vector<std::shared_ptr<Block>> blocks;
  std::vector<BlockRead> reads;
  const ReadPass pass(*this);
  lock.unlock();
  for (const Pointer& pointer : miss.pointers) {
    blocks.push_back(allocate_block());
    reads.push_back({pointer, *blocks.back()});
  }
  reader_.read(reads, miss.content == Content::kMetadata ? BlockReader::Neighbours::kRelated
                                                         : BlockReader::Neighbours::kUnrelated);
  lock.lock();
  for (size_t slot = 0; slot < reads.size(); ++slot) {
    const Pointer& pointer = reads[slot].pointer;
    if (reads[slot].intact) {
      if (cache_.find(pointer) == nullptr) {
        cache_.put(pointer, std::move(blocks[slot]), miss.content);
      }
      loaded.blocks.push_back(*cache_.find(pointer));
    } else {
      loaded.damaged.push_back(pointer);
      if (health_.note_damage(pointer.sector())) {
        log(Severity::kError, "the block at offset {} is damaged; lfsctl scrub names its file",
            byte_offset(pointer.sector()));
      }
    }
  }
}

void Store::keep() {
  for (const Pointer& pointer : released_) {
    if (pointer.is_dirty()) {
      dirty_.remove(pointer);
    } else {
      cache_.erase(pointer.sector());
    }
  }
  kept_totals_ = state_.totals;
  kept_usage_changes_ = usage_changes_.size();
  undo_.clear();
  saved_bytes_.clear();
  added_.clear();
  released_.clear();
}

void Store::undo() {
  for (; !undo_.empty(); undo_.pop_back()) {
    const auto [place, saved_at] = undo_.back();
    copy_bytes(place, Bytes(saved_bytes_).subspan(saved_at, place.size()));
  }
  state_.totals = kept_totals_;
  usage_changes_.resize(kept_usage_changes_);
  released_.swap(added_);
  keep();
}

void Store::will_change(MutableBytes bytes) {
  undo_.push_back({bytes, saved_bytes_.size()});
  saved_bytes_.insert(saved_bytes_.end(), bytes.begin(), bytes.end());
}

const Block& Store::read(const Pointer& pointer, Content content) {
  if (pointer.is_dirty()) {
    return *dirty_.at(pointer).block;
  }
  if (const BlockRef* cached = pointer.is_stored() ? cache_.find(pointer) : nullptr) {
    return **cached;
  }
  if (!pointer.is_stored() || std::ranges::count(loaded_->damaged, pointer) > 0) {
    fail(EIO, "the block at offset {} is damaged", byte_offset(pointer.sector()));
  }
  throw Miss{{pointer}, content};
}

BlockRef Store::find(const Pointer& pointer) {
  if (pointer.is_dirty()) {
    return dirty_.at(pointer).block;
  }
  const BlockRef* cached = pointer.is_stored() ? cache_.find(pointer) : nullptr;
  return cached != nullptr ? *cached : nullptr;
}

void Store::cache(const Pointer& pointer, BlockRef block, Content content) {
  cache_.put(pointer, std::move(block), content);
}

Block& Store::make_dirty(Pointer& pointer) {
  if (!pointer.is_dirty()) {
    auto block =
        pointer.is_hole() ? std::make_shared<Block>() : std::make_shared<Block>(read(pointer));
    release(pointer);
    change(pointer) = add_dirty({std::move(block)});
  }
  return *dirty_.at(pointer).block;
}

Pointer Store::add_dirty(DirtyBlock block) {
  return added_.emplace_back(dirty_.add(std::move(block)));
}

void Store::release(const Pointer& pointer) {
  if (pointer.is_dirty()) {
    dirty_.at(pointer);  // refuses a forged one now, while the transaction can still be undone
    released_.push_back(pointer);
  } else if (pointer.is_stored()) {
    add_usage_change({.kind = UsageChange::Kind::kRelease, .extent = pointer.extent()});
    released_.push_back(pointer);
  }
}

void Store::claim(const Pointer& pointer, uint8_t temperature) {
  add_usage_change({UsageChange::Kind::kClaim, temperature, pointer.extent()});
}

// Adjacent blocks are in one segment, since each segment begins with a summary.
void Store::add_usage_change(const UsageChange& change) {
  if (usage_changes_.size() > kept_usage_changes_) {
    UsageChange& last = usage_changes_.back();
    if (last.kind == change.kind && last.extent.end() == change.extent.start) {
      last.extent.sectors += change.extent.sectors;
      return;
    }
  }
  usage_changes_.push_back(change);
}

}  // namespace lfs
