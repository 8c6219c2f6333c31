// What the workload chooses among. Each makes its own random choices, and may do nothing.
#pragma once

#include "crash_simulator/driver.hpp"

namespace tracklfs::test::actions {

using Id = Driver::Id;
using Effect = Driver::Effect;

// Names and attributes.
void create(Driver& driver);
void create_many(Driver& driver);
void create_unnamed(Driver& driver);
void replace_file(Driver& driver);
void link(Driver& driver);
void unlink(Driver& driver);
void rename(Driver& driver);
void change_attributes(Driver& driver);
void close_file(Driver& driver);

// Data.
void write(Driver& driver);
void overwrite(Driver& driver);
void truncate(Driver& driver);
void allocate(Driver& driver);
void punch(Driver& driver);
void sync_file(Driver& driver);
void sync_all(Driver& driver);
void change_compression(Driver& driver);
void rewrite(Driver& driver);
void read_repeatedly(Driver& driver);

// Upkeep.
void keep_house(Driver& driver);
void wait_for_commit(Driver& driver);
void checkpoint(Driver& driver);
void advance_checkpoint(Driver& driver);
void clean(Driver& driver);
void defragment(Driver& driver);
void align(Driver& driver);
void trim(Driver& driver);
void remount(Driver& driver);

// Snapshots.
void create_snapshot(Driver& driver);
void delete_snapshot(Driver& driver);
void roll_back(Driver& driver);
void receive(Driver& driver);
void read_snapshot(Driver& driver);

}  // namespace tracklfs::test::actions
