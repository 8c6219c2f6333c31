#pragma once

#include <concepts>
#include <mutex>
#include <optional>

#include "lfs/health.hpp"
#include "lfs/io/block_reader.hpp"
#include "lfs/store/neighbours.hpp"
#include "lfs/store/transaction.hpp"
#include "lfs/types.hpp"

namespace tracklfs::lfs {

// The one lock that guards the volume's state in memory, and the only way to that state.
//
// A transaction never waits for the device. When it needs a block that is not in memory, its
// changes are undone, the block is read with the lock released, and it runs again. Any other
// exception undoes it too, so an operation happens wholly or not at all.
class Store {
 public:
  Store(const CheckpointRecord& state, BlockReader& reader, Health& health, uint64_t cache_bytes,
        uint64_t idle_cache_bytes);

  // `body` takes a const Transaction&, a Transaction& or an Irreversible&. It may run several
  // times, and the references that it gets last only until it returns.
  template <std::invocable<Irreversible&> Body>
  auto transact(const Body& body) {
    using Result = std::invoke_result_t<const Body&, Irreversible&>;
    if constexpr (std::is_void_v<Result>) {
      run([](const void* erased, Irreversible& tx) { (*static_cast<const Body*>(erased))(tx); },
          &body);
    } else {
      std::optional<std::remove_cvref_t<Result>> result;
      transact([&](Irreversible& tx) { result.emplace(body(tx)); });
      return std::move(*result);
    }
  }

  void resize_cache(uint64_t bytes) {
    transact([&](Irreversible&) { cache_blocks_ = bytes / kBlockBytes; });
  }

  PackedBlocks& packed() { return packed_; }
  CacheUsage cache_usage();

  // Returns once every ReadPass from before `generation` was frozen is gone.
  void wait_for_readers(Generation generation) { readers_.wait_until_gone(generation); }

 private:
  // What one transaction has read so far. Holding the blocks keeps them cached for the next try.
  struct Loaded {
    std::vector<BlockRef> blocks;
    std::vector<UnpackedRef> unpacked;
    std::vector<Location> damaged;
  };

  void run(void (*body)(const void*, Irreversible&), const void* argument);
  uint64_t room_for_clean_blocks() const;
  void shrink_cache();
  NeighbourReadRef neighbours_of(const Miss& miss);
  void load(const Miss& miss, std::span<const Location> neighbours, Loaded& loaded,
            std::unique_lock<std::mutex>& lock);
  void load_packed(const Location& location, Loaded& loaded, std::unique_lock<std::mutex>& lock);
  void note_damaged(const Location& location, Loaded& loaded);

  BlockReader& reader_;
  Health& health_;
  uint64_t cache_blocks_;
  PackedBlocks packed_{reader_, cache_blocks_ / 8};  // a part of the cache
  Readers readers_;
  std::mutex mutex_;
  Irreversible tx_;
  NeighbourChooser neighbours_;
};

}  // namespace tracklfs::lfs
