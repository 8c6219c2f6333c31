// Each is a ControlHandler once it is bound to its subject. Where a result could be large, a call
// gives one batch of it: "next", unless it is null, is the next call's argument "from".
#pragma once

#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>

#include "control/admin.hpp"
#include "lfs/volume.hpp"

namespace tracklfs::control {

using Json = nlohmann::json;

// What a subject's commands keep from one call to the next.
struct AdminMemory {
  std::once_flag calibration_read;
  std::optional<journal::Calibration> stored_calibration;
};

struct AdminRequest : Subject {
  const Json& arguments;
  const Progress& progress;
  AdminMemory& memory;
};

Json handle_stat(const AdminRequest& request);
Json handle_health(const AdminRequest& request);
Json handle_commit_timing(const AdminRequest& request);
Json handle_public_status(const AdminRequest& request);
Json handle_locate(const AdminRequest& request);
Json handle_segments(const AdminRequest& request);
Json handle_cost(const AdminRequest& request);

Json handle_clean(const AdminRequest& request);
Json handle_defrag(const AdminRequest& request);
Json handle_compress(const AdminRequest& request);
Json handle_compression_ratio(const AdminRequest& request);
Json handle_align(const AdminRequest& request);
Json handle_calibrate(const AdminRequest& request);
Json handle_scrub(const AdminRequest& request);
Json handle_rebuild(const AdminRequest& request);
Json handle_replace(const AdminRequest& request);
Json handle_add_place(const AdminRequest& request);

Json handle_resize(const AdminRequest& request);
Json handle_names(const AdminRequest& request);
Json handle_snapshot_create(const AdminRequest& request);
Json handle_snapshot_delete(const AdminRequest& request);
Json handle_snapshot_list(const AdminRequest& request);
Json handle_snapshot_prune(const AdminRequest& request);
Json handle_snapshot_rollback(const AdminRequest& request);
Json handle_snapshot_diff(const AdminRequest& request);
Json handle_send(const AdminRequest& request);
Json handle_receive(const AdminRequest& request);
Json handle_dump_superblock(const AdminRequest& request);
Json handle_dump_checkpoint(const AdminRequest& request);
Json handle_dump_segment(const AdminRequest& request);
Json handle_dump_journal(const AdminRequest& request);
Json handle_dump_file(const AdminRequest& request);

// Held by whatever changes an array's members or their size. Throws EBUSY if another has it.
std::unique_lock<std::timed_mutex> take_turn_with_members(const AdminRequest& request);
// Each member's state and errors. The list is empty for a single drive.
Json members_of(device::BlockDevice& device);
// Brings the usage table's live counts up to date, unless it is damaged.
void update_usage(lfs::Volume& volume);
// The file that the argument "inode" or "path" names.
InodeNumber requested_file(const AdminRequest& request);

}  // namespace tracklfs::control
