#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "lfs/log/placer.hpp"
#include "lfs/log/space.hpp"
#include "lfs/signal.hpp"
#include "lfs/store/store.hpp"

namespace tracklfs::lfs {

// Compresses dirty data with the store's lock released, and leaves the clusters with their blocks
// for the Placer. It works in rounds: one thread gathers the runs of blocks, and any may help with
// them. Call it outside transactions, from any thread.
class Packer {
 public:
  // Which dirty data to compress, and how hard at most.
  struct Scope {
    std::optional<InodeNumber> file;  // or all
    uint8_t max_level;

    static Scope all() { return {{}, Compression::kMaxZstdLevel}; }
    static Scope of(InodeNumber file) { return {file, Compression::kMaxZstdLevel}; }
    static Scope all_in_haste() { return {{}, Compression::kDefaultZstdLevel}; }
  };

  // For one who is about to place that data. Heavy writers wait while it
  // lives, or they would leave more that is yet to be compressed.
  class Flush {
   public:
    explicit Flush(Packer& packer, Scope scope = Scope::all());
    Flush(const Flush&) = delete;
    Flush& operator=(const Flush&) = delete;
    ~Flush();

    // Compresses what has been written since.
    void catch_up() const;

   private:
    Packer& packer_;
    const Scope scope_;
    const bool active_;
  };

  // `helpers` rings when a round has work to share.
  Packer(Store& store, Placer& placer, const Space& space, const Shape& shape, Signal& helpers)
      : store_(store), placer_(placer), space_(space), shape_(shape), helpers_(helpers) {}

  // Runs a round, or sees the one under way to its end.
  void pack();
  // Takes a share of the round under way. False if there was none left.
  bool help();
  // Compresses and places all dirty data, so that it counts as what it really takes.
  void place_everything();

  bool is_flushing() const { return flushes_ > 0; }
  void wait_for_flushes() const;

 private:
  struct Round;

  bool is_in_use();
  std::shared_ptr<Round> gather(const Scope& scope);
  // With leading_ held. False if there was nothing to compress.
  bool run_round(const Scope& scope);
  bool work_on(Round& round);

  Store& store_;
  Placer& placer_;
  const Space& space_;
  const Shape& shape_;
  Signal& helpers_;

  std::mutex leading_;
  std::mutex mutex_;
  std::shared_ptr<Round> round_;
  std::atomic<unsigned> flushes_ = 0;
};

}  // namespace tracklfs::lfs
