#pragma once

#include "lfs/volume.hpp"

namespace tracklfs::lfs {

// A volume's structures, below its operations and their checks: for mklfs, which builds them, and
// for the checker, which may not trust them.
class RawAccess {
 public:
  explicit RawAccess(Volume& volume)
      : store(volume.parts_.store),
        usage(volume.parts_.usage),
        reader(volume.parts_.reader),
        volume_(volume) {}

  // Gives way to commits. Empty if the read fails.
  Bytes read_in_background(Extent extent, AlignedBuffer& buffer) const;
  // Returns once every block that has an address is on the device.
  void write_placed_blocks() const;
  // Returns once the checkpoint under way, if any, is complete.
  void wait_for_checkpoint() const { volume_.checkpointer_.wait(); }
  void limit_dirty_metadata() const {
    volume_.checkpointer_.limit_dirty_metadata(volume_.limits().dirty_metadata_blocks.soft);
  }

  Store& store;
  UsageTable& usage;
  BlockReader& reader;

 private:
  Volume& volume_;
};

}  // namespace tracklfs::lfs
