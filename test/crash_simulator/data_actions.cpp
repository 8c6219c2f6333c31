#include <algorithm>

#include "crash_simulator/actions.hpp"

namespace tracklfs::test::actions {
namespace {

void tell_of_zeroing(Driver& driver, Id file, uint64_t offset, uint64_t end) {
  ModelContents& contents = driver.oracle.next().edit(file).contents;
  if (offset < end &&
      (contents.splits_unsynced_block(offset) || contents.splits_unsynced_block(end))) {
    driver.tally.note(fmt::format("{} in an unsynced block", driver.doing));
  }
  contents.zero(offset, end);
}

}  // namespace

void write(Driver& driver) {
  if (const std::optional<Id> file = driver.pick_file()) {
    const uint64_t offset = driver.pick_offset(*file);
    driver.write(*file, offset, driver.pick_length());
    if (driver.random.chance(0.3)) {
      driver.sync(*file);
    }
  }
}

// Scattered blocks leave segments part empty, which makes work for the cleaner.
void overwrite(Driver& driver) {
  for (uint64_t count = driver.random.between(1, 6); count > 0; --count) {
    if (const std::optional<Id> file = driver.pick_file()) {
      const uint64_t offset = round_down(driver.pick_offset(*file), kBlockBytes);
      driver.write(*file, offset, driver.random.between(1, 4) * kBlockBytes);
    }
  }
}

void truncate(Driver& driver) {
  if (const std::optional<Id> file = driver.pick_file()) {
    const uint64_t size =
        driver.random.chance(0.15) ? driver.random.below(2) * 90 : driver.pick_offset(*file);
    tell_of_zeroing(driver, *file, size, UINT64_MAX);
    driver.oracle.latest().edit(*file).contents.resize(size);
    driver.attempt(Effect::kFrees,
                   [&] { driver.volume.inodes().change(driver.inode_of(*file), {.size = size}); });
  }
}

void allocate(Driver& driver) {
  const std::optional<Id> file = driver.pick_file();
  if (!file) {
    return;
  }
  const uint64_t offset = driver.pick_offset(*file);
  // A longer one would be several operations.
  const uint64_t length =
      std::min(driver.pick_length(), round_up(offset + 1, kMaxReservationBytes) - offset);
  const bool zero = driver.random.chance(0.5);
  const bool keep_size = driver.random.chance(0.5);
  tell_of_zeroing(driver, *file, offset, zero ? offset + length : offset);
  driver.oracle.latest().edit(*file).contents.extend(keep_size ? 0 : offset + length);
  driver.attempt(Effect::kMayTakeSpace, [&] {
    zero ? driver.volume.files().zero_range(driver.inode_of(*file), offset, length, keep_size)
         : driver.volume.files().reserve(driver.inode_of(*file), offset, length, keep_size);
  });
}

void punch(Driver& driver) {
  if (const std::optional<Id> file = driver.pick_file()) {
    const uint64_t offset = driver.pick_offset(*file);
    const uint64_t length = driver.random.chance(0.1) ? 3 * kMiB : driver.pick_length();
    tell_of_zeroing(driver, *file, offset, offset + length);
    driver.attempt(Effect::kFrees, [&] {
      driver.volume.files().punch_hole(driver.inode_of(*file), offset, length);
    });
  }
}

void sync_file(Driver& driver) {
  if (const std::optional<Id> file = driver.pick_file()) {
    driver.sync(*file);
  }
}

void sync_all(Driver& driver) {
  driver.volume.syncer().sync_all();
  driver.oracle.acknowledge_all();
}

void change_compression(Driver& driver) {
  if (const std::optional<Id> file = driver.pick_file()) {
    const auto method = static_cast<Compression::Method>(driver.random.below(4));
    driver.oracle.next();
    driver.attempt(Effect::kFrees, [&] {
      driver.volume.inodes().set_compression(driver.inode_of(*file), {method});
    });
  }
}

// It may stop part of the way, which no reader can tell.
void rewrite(Driver& driver) {
  if (const std::optional<Id> file = driver.pick_file()) {
    try {
      driver.volume.files().rewrite(driver.inode_of(*file), driver.pick_offset(*file),
                                    driver.pick_length());
    } catch (const Error& error) {
      if (error.code() != ENOSPC) {
        throw;
      }
    }
  }
}

// This is what the fast band responds to.
void read_repeatedly(Driver& driver) {
  Block block;
  for (unsigned files = 0; files < 4; ++files) {
    const std::optional<Id> file = driver.pick_file();
    for (unsigned count = 0; file && count < 8; ++count) {
      driver.volume.files().read(driver.inode_of(*file), driver.pick_offset(*file), block);
    }
  }
}

}  // namespace tracklfs::test::actions
