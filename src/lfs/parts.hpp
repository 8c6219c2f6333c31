#pragma once

#include "lfs/limits.hpp"
#include "lfs/log/placer.hpp"
#include "lfs/log/segment_writer.hpp"
#include "lfs/log/space.hpp"
#include "lfs/options.hpp"
#include "lfs/signal.hpp"
#include "lfs/sync/record_stream.hpp"
#include "lfs/sync/unsynced.hpp"

namespace lfs {

// The lower parts of an open volume, wired together. Each uses only those before it.
struct Parts {
  struct Signals {
    Signal write_back;
    Signal commit;
    Signal upkeep;
  };

  Parts(BlockDevice& disk, Clock& time, const VolumeOptions& chosen, const Superblock& superblock,
        const CheckpointRecord& checkpoint)
      : device(disk),
        clock(time),
        options(chosen),
        super(superblock),
        limits(options.cache_bytes, checkpoint.totals.longest_segment_sectors * kSectorBytes,
               (super.incompatible_features & kFeatureArray) != 0),
        health(checkpoint.damaged_blocks),
        meter(super, checkpoint.cost),
        store(checkpoint, reader, health, limits.block_cache_bytes) {
    stream.start_after(checkpoint.last_record);
  }

  // Inside a transaction: runs a step of the placer. That cannot be undone, so an error fails the
  // volume before any other thread can see the state that it left.
  template <typename Step>
  void place_within(const Step& step) {
    health.require_working(EIO);
    try {
      step();
    } catch (const std::exception& error) {
      health.fail(error.what());
      health.require_working(EIO);
    }
  }
  template <typename Step>
  void place(const Step& step) {
    store.transact([&] { place_within(step); });
  }

  BlockDevice& device;
  Clock& clock;
  const VolumeOptions options;
  const Superblock super;
  const Limits limits;

  Health health;
  CostMeter meter;
  Signals signals;
  // Held by whoever is cleaning or moving blocks. Only those who need that done wait for it.
  std::mutex upkeep;
  Arbiter arbiter{clock};
  BlockReader reader{device, clock, super, arbiter, limits.read_ahead_bytes};
  Store store;
  UsageTable usage{store, super};
  Allocator allocator{usage, super};
  Log log{store, allocator, meter, super, options.cache_bytes};
  Space space{store, usage, log, super, limits};
  Placer placer{store, usage, log};
  SegmentWriter writer{
      device, super, store, log, reader, arbiter, meter, health, limits.segments_in_flight};
  Unsynced unsynced;
  RecordStream stream{arbiter, meter, health};
};

}  // namespace lfs
