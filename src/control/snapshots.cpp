// Taking, listing, deleting and returning to snapshots.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <mutex>

#include "cleaner/cleaner.hpp"
#include "control/handlers.hpp"
#include "maintenance/housekeeper.hpp"
#include "maintenance/retention.hpp"

namespace tracklfs::control {
namespace {

// Empty for a time that no calendar has.
std::string utc_text(time_t seconds, const char* format) {
  std::array<char, 64> text{};
  if (std::tm time{}; gmtime_r(&seconds, &time) != nullptr) {
    std::strftime(text.data(), text.size(), format, &time);
  }
  return text.data();
}

Json snapshot_fields(const lfs::SnapshotInfo& snapshot) {
  return {{"name", snapshot.name},
          {"created", utc_text(snapshot.created_seconds, "%FT%TZ")},
          {"created_seconds", snapshot.created_seconds},
          {"automatic", snapshot.automatic},
          {"uuid", format_uuid(snapshot.identity)}};
}

lfs::Snapshots& changeable_snapshots(const AdminRequest& request) {
  if (!request.volume().is_writable()) {
    fail(EROFS, "the volume is read-only, so its snapshots cannot change");
  }
  return request.volume().snapshots();
}

std::string unused_automatic_name(lfs::Volume& volume) {
  const std::string stem = utc_text(volume.clock().calendar().seconds, "auto-%Y%m%dT%H%M%SZ");
  const std::vector<lfs::SnapshotInfo> taken = volume.snapshots().list();
  std::string name = stem;
  for (unsigned repeat = 2; std::ranges::count(taken, name, &lfs::SnapshotInfo::name) > 0;
       ++repeat) {
    name = fmt::format("{}.{}", stem, repeat);
  }
  return name;
}

void delete_snapshot(const AdminRequest& request, const std::string& name) {
  changeable_snapshots(request).remove(name);
  request.kernel_cache.drop_entry(lfs::kSnapshotsInode, name);
  request.kernel_cache.drop_inode(lfs::kSnapshotsInode);
}

// Background work would do it too, but whoever deletes a snapshot looks at df next.
void free_deleted_blocks(const AdminRequest& request) {
  static constexpr uint64_t kStepsAtOnce = 64;
  lfs::Volume& volume = request.volume();
  cleaner::Cleaner& cleaner = request.housekeeper().cleaner();
  const uint64_t held = volume.space().snapshot_blocks;
  for (bool more = true; more;) {
    const uint64_t freed = held - std::min(held, volume.space().snapshot_blocks);
    if (!carry_on(request.progress, freed * kBlockBytes, 0)) {
      return;
    }
    const std::unique_lock still_writable = cleaner.lock_in_turn();
    more = volume.is_writable() && cleaner.free_deferred(kStepsAtOnce);
  }
}

}  // namespace

Json handle_snapshot_create(const AdminRequest& request) {
  const Json& name = request.arguments.at("name");
  const lfs::SnapshotInfo snapshot = changeable_snapshots(request).create(
      {.name = name.is_null() ? unused_automatic_name(request.volume()) : name.get<std::string>(),
       .automatic = request.arguments.at("automatic")});
  request.kernel_cache.drop_inode(lfs::kSnapshotsInode);
  return snapshot_fields(snapshot);
}

Json handle_snapshot_delete(const AdminRequest& request) {
  const std::string name = request.arguments.at("name");
  delete_snapshot(request, name);
  free_deleted_blocks(request);
  return {{"deleted", Json::array({name})}};
}

Json handle_snapshot_list(const AdminRequest& request) {
  lfs::Snapshots& snapshots = request.volume().snapshots();
  const std::vector<lfs::SnapshotInfo> all = snapshots.list();
  Json listed = Json::array();
  for (size_t done = 0; done < all.size() && carry_on(request.progress, done, all.size()); ++done) {
    Json fields = snapshot_fields(all[done]);
    try {
      fields["exclusive_bytes"] = snapshots.exclusive_blocks(all[done].name) * kBlockBytes;
    } catch (const Error& error) {
      if (error.code() == ENOENT) {
        continue;  // deleted meanwhile
      }
      fields["exclusive_bytes"] = nullptr;  // damage must not hide what can still be restored
    }
    listed.push_back(std::move(fields));
  }
  return {{"snapshots", std::move(listed)},
          {"snapshot_bytes", request.volume().space().snapshot_blocks * kBlockBytes}};
}

Json handle_snapshot_prune(const AdminRequest& request) {
  const Json& arguments = request.arguments;
  const maintenance::Retention retention{.last = arguments.at("last"),
                                         .hourly = arguments.at("hourly"),
                                         .daily = arguments.at("daily"),
                                         .weekly = arguments.at("weekly"),
                                         .monthly = arguments.at("monthly")};
  const bool dry_run = arguments.at("dry_run");
  const std::vector<lfs::SnapshotInfo> all = request.volume().snapshots().list();
  Json deleted = Json::array();
  for (const lfs::SnapshotInfo& snapshot : maintenance::expired_snapshots(all, retention)) {
    if (!carry_on(request.progress, 0, 0)) {
      break;
    }
    if (!dry_run) {
      delete_snapshot(request, snapshot.name);
    }
    deleted.push_back(snapshot.name);
  }
  if (!dry_run) {
    free_deleted_blocks(request);
  }
  return {{"dry_run", dry_run}, {"deleted", deleted}, {"kept", all.size() - deleted.size()}};
}

Json handle_snapshot_rollback(const AdminRequest& request) {
  if (request.mounted) {
    fail(EBUSY, "the volume is mounted; unmount it, and name its device");
  }
  lfs::Snapshots& snapshots = request.volume().snapshots();
  const lfs::SnapshotInfo target = snapshots.find(request.arguments.at("name").get<std::string>());
  Json result = snapshot_fields(target);
  result["dry_run"] = request.arguments.at("dry_run");
  Json& later = result["deleted"] = Json::array();
  for (const lfs::SnapshotInfo& snapshot : snapshots.list()) {
    if (snapshot.generation > target.generation) {
      later.push_back(snapshot.name);
    }
  }
  if (result["dry_run"] == true) {
    return result;
  }
  if (!later.empty() && request.arguments.at("force") != true) {
    fail(ENOTEMPTY, "a rollback to {} deletes the later snapshots: {}; add --force to accept that",
         target.name, fmt::join(later.get<std::vector<std::string>>(), ", "));
  }
  request.housekeeper();  // whose cleaner makes room for freeing the later snapshots
  changeable_snapshots(request).roll_back(target.name);
  free_deleted_blocks(request);
  return result;
}

}  // namespace tracklfs::control
