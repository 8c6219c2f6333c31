#pragma once

#include "lfs/io/arm_scheduler.hpp"
#include "lfs/io/current_superblock.hpp"
#include "lfs/limits.hpp"
#include "lfs/log/packer.hpp"
#include "lfs/log/placer.hpp"
#include "lfs/log/segment_writer.hpp"
#include "lfs/log/space.hpp"
#include "lfs/options.hpp"
#include "lfs/signal.hpp"
#include "lfs/sync/record_stream.hpp"
#include "lfs/sync/unsynced.hpp"

namespace tracklfs::lfs {

// The lower parts of an open volume, wired together. Each uses only those before it. Nothing
// outside src/lfs sees them: it goes through Volume.
struct Parts {
  struct Signals {
    Signal write_back;
    Signal compress;
    Signal commit;
    Signal upkeep;
    Signal windows;
  };

  Parts(device::BlockDevice& disk, Clock& time, const VolumeOptions& chosen,
        const Superblock& superblock, const CheckpointRecord& checkpoint)
      : device(disk),
        clock(time),
        options(chosen),
        super(superblock),
        limits(options.cache_bytes, checkpoint.totals.longest_segment_sectors * kSectorBytes,
               (shape.incompatible_features & kFeatureArray) != 0, options.read_ahead_bytes),
        health(checkpoint),
        meter(super, {checkpoint.cost, checkpoint.busy}),
        store(checkpoint, reader, health, limits.block_cache_bytes, options.idle_cache_bytes),
        usage(super, shape, checkpoint),
        writer(arm, super, store, log, reader, meter, health, limits.segments_in_flight,
               checkpoint.next_partial_sequence - 1) {
    stream.start_after(checkpoint.last_record);
  }

  device::BlockDevice& device;
  Clock& clock;
  const VolumeOptions options;
  const Superblock super;       // as it was opened
  Shape shape = super.shape();  // changes under the store's lock; its size also under upkeep's
  const Limits limits;

  Health health;
  CostMeter meter;
  Signals signals;
  ArmScheduler arm{device, clock, meter, health};  // for all I/O but the journal's
  CurrentSuperblock current_super{device, arm, health, super};
  BlockReader reader{arm, clock, shape.segment_area, limits.read_ahead_bytes, signals.windows};
  Store store;
  UsageTable usage;
  Allocator allocator{usage, super, shape};
  Log log{usage, allocator, meter, super, shape, options.cache_bytes};
  Space space{usage, log, super, shape, limits, options.root_reserve};
  Placer placer{usage, log, space, health};
  Packer packer{store, placer, space, shape, signals.compress};
  SegmentWriter writer;
  Guarded<Unsynced> unsynced;
  RecordStream stream{arm, clock, meter, health};
};

}  // namespace tracklfs::lfs
