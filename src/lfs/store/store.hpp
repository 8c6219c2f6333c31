// The volume's state in memory, and the one lock that guards it.
//
// All access happens in a transaction, which never waits for the device. When it needs a block
// that is not in memory, its changes are undone, the block is read with the lock released, and it
// runs again. Any other exception undoes it too, so an operation happens wholly or not at all.
//
// Every ancestor of a dirty block is dirty.
#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <type_traits>
#include <vector>

#include "lfs/format/checkpoint.hpp"
#include "lfs/health.hpp"
#include "lfs/io/block_reader.hpp"
#include "lfs/store/dirty_blocks.hpp"

namespace lfs {

// A change that the usage table has yet to take in. Deferring these keeps its pages out of the way
// of ordinary operations.
struct UsageChange {
  enum class Kind : uint8_t { kClaim, kRelease, kSegmentClosed };

  Kind kind = Kind::kClaim;
  uint8_t temperature = 0;  // of a claim
  Extent extent;
};

// Thrown inside a transaction, to run it again once these are in memory.
struct Miss {
  std::vector<Pointer> pointers;
  Content content = Content::kMetadata;
};

class Store {
 public:
  // While it lives, no segment that a pointer seen so far leads to is reused.
  class ReadPass {
   public:
    explicit ReadPass(Store& store);  // inside a transaction
    ReadPass(const ReadPass&) = delete;
    ReadPass& operator=(const ReadPass&) = delete;
    ~ReadPass();

   private:
    Store& store_;
    size_t epoch_;
  };

  Store(const CheckpointRecord& state, BlockReader& reader, Health& health, uint64_t cache_bytes);

  // `body` may run several times. References that it gets last only until it returns.
  template <typename Body>
  auto transact(const Body& body) {
    if constexpr (std::is_void_v<decltype(body())>) {
      run([](const void* erased) { (*static_cast<const Body*>(erased))(); }, &body);
    } else {
      std::optional<decltype(body())> result;
      transact([&] { result.emplace(body()); });
      return std::move(*result);
    }
  }

  // Returns once every ReadPass from before `generation` was frozen is gone.
  void wait_for_readers(Generation generation);

  // Everything below is for use inside a transaction.

  // Makes the changes so far permanent. References to stored blocks end here.
  void keep();
  // Takes back the changes since then.
  void undo();

  // Notes how to undo a change to `bytes`, which lie in a dirty block or in state().
  void will_change(MutableBytes bytes);
  template <typename T>
  T& change(T& object) {
    will_change(std::as_writable_bytes(std::span(&object, 1)));
    return object;
  }

  // Becomes the next checkpoint record.
  CheckpointRecord& state() { return state_; }
  const Totals& totals() const { return state_.totals; }
  Totals& edit_totals() { return state_.totals; }  // always undone with the transaction
  Generation generation() const { return state_.generation + 1; }
  // How many entries at the bottom of the graveyard could not be read. Never stored.
  uint64_t& deferred_graveyard_entries() { return deferred_graveyard_entries_; }

  // The block behind a stored or dirty pointer. Throws EIO if it is damaged.
  const Block& read(const Pointer& pointer, Content content = Content::kMetadata);
  // Null if it is not in memory.
  BlockRef find(const Pointer& pointer);
  void cache(const Pointer& pointer, BlockRef block, Content content);

  // Makes `pointer` dirty, with a copy of its block, or with zeros for a hole. The caller has
  // already made the pointer's own block dirty.
  Block& make_dirty(Pointer& pointer);
  Pointer add_dirty(DirtyBlock block);
  DirtyBlocks& dirty() { return dirty_; }

  // Gives up the block behind `pointer`, of whatever kind.
  void release(const Pointer& pointer);
  void claim(const Pointer& pointer, uint8_t temperature);
  std::deque<UsageChange>& usage_changes() { return usage_changes_; }

 private:
  struct Undo {
    MutableBytes place;
    size_t saved_at;
  };
  // What one transaction has read so far. Holding the blocks keeps them cached for the next try.
  struct Loaded {
    std::vector<BlockRef> blocks;
    std::vector<Pointer> damaged;
  };

  void run(void (*body)(const void*), const void* argument);
  void load(const Miss& miss, Loaded& loaded, std::unique_lock<std::mutex>& lock);
  void add_usage_change(const UsageChange& change);

  BlockReader& reader_;
  Health& health_;
  const uint64_t cache_blocks_;

  std::mutex mutex_;
  CheckpointRecord state_;
  BlockCache cache_;
  DirtyBlocks dirty_;
  std::deque<UsageChange> usage_changes_;
  uint64_t deferred_graveyard_entries_ = 0;

  // The running transaction.
  const Loaded* loaded_ = nullptr;
  Totals kept_totals_;
  size_t kept_usage_changes_ = 0;
  std::vector<Undo> undo_;
  std::vector<std::byte> saved_bytes_;
  std::vector<Pointer> added_;
  std::vector<Pointer> released_;

  std::mutex readers_mutex_;
  std::condition_variable reader_left_;
  std::array<uint64_t, 2> readers_{};  // by the parity of their generation
};

}  // namespace lfs
