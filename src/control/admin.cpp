#include "control/admin.hpp"

#include <filesystem>
#include <memory>

#include "base/buffer_pool.hpp"
#include "control/handlers.hpp"
#include "control/socket/status_server.hpp"

namespace tracklfs::control {

namespace {

using AdminHandler = Json (*)(const AdminRequest&);

Json handle_buffers(const AdminRequest& /*request*/) {
  const BufferUsage usage = BufferPool::shared().usage();
  return {{"used_bytes", usage.used_bytes},
          {"spare_bytes", usage.spare_bytes},
          {"peak_bytes", usage.peak_bytes}};
}

// Long work returns what it has when it is told to stop, which must not pass for the whole.
Json run_handler(AdminHandler handler, const Subject& subject,
                 const std::shared_ptr<AdminMemory>& memory, const Json& arguments,
                 const Progress& progress) {
  bool stopped = false;
  const Progress watched = [&](uint64_t done, uint64_t total) {
    stopped = stopped || !carry_on(progress, done, total);
    return !stopped;
  };
  Json result = handler({subject, arguments, watched, *memory});
  if (stopped) {
    fail(EINTR, "{}: interrupted; what was done so far stays", subject.device.info().name);
  }
  return result;
}

}  // namespace

ControlCommands admin_commands(const Subject& subject) {
  static constexpr auto kHandlers = std::to_array<std::pair<const char*, AdminHandler>>({
      {"stat", handle_stat},
      {"health", handle_health},
      {"commit_timing", handle_commit_timing},
      {kPublicStatusCommand, handle_public_status},
      {"locate", handle_locate},
      {"segments", handle_segments},
      {"cost", handle_cost},
      {"buffers", handle_buffers},
      {"clean", handle_clean},
      {"defrag", handle_defrag},
      {"compress", handle_compress},
      {"compression_ratio", handle_compression_ratio},
      {"align", handle_align},
      {"calibrate", handle_calibrate},
      {"scrub", handle_scrub},
      {"rebuild", handle_rebuild},
      {"replace", handle_replace},
      {"add_place", handle_add_place},
      {"resize", handle_resize},
      {"names", handle_names},
      {"snapshot_create", handle_snapshot_create},
      {"snapshot_delete", handle_snapshot_delete},
      {"snapshot_list", handle_snapshot_list},
      {"snapshot_prune", handle_snapshot_prune},
      {"snapshot_rollback", handle_snapshot_rollback},
      {"snapshot_diff", handle_snapshot_diff},
      {"send", handle_send},
      {"receive", handle_receive},
      {"dump_superblock", handle_dump_superblock},
      {"dump_checkpoint", handle_dump_checkpoint},
      {"dump_segment", handle_dump_segment},
      {"dump_journal", handle_dump_journal},
      {"dump_file", handle_dump_file},
  });
  const auto memory = std::make_shared<AdminMemory>();
  ControlCommands commands;
  for (const auto& [name, handler] : kHandlers) {
    commands[name] = std::bind_front(run_handler, handler, subject, memory);
  }
  return commands;
}

void update_usage(lfs::Volume& volume) {
  try {
    volume.segments().update();
  } catch (const Error& error) {
    if (error.code() != EIO) {
      throw;
    }
  }
}

InodeNumber requested_file(const AdminRequest& request) {
  if (request.arguments.contains("inode")) {
    return {request.arguments["inode"].get<uint64_t>()};
  }
  const std::filesystem::path path = request.arguments.at("path").get<std::string>();
  lfs::Volume& volume = request.volume();
  InodeNumber inode = lfs::kRootInode;
  for (const std::filesystem::path& name : path.relative_path()) {
    std::optional<lfs::Stat> found;
    if (S_ISDIR(volume.inodes().stat(inode).mode)) {
      found = volume.names().lookup(inode, name.empty() ? "." : name.native());
    }
    if (!found) {
      fail(ENOENT, "{}: the volume holds no {}; paths start at its root, and follow no symlinks",
           request.device.info().name, path.native());
    }
    inode = found->inode;
    volume.inodes().forget(inode, 1);
  }
  return inode;
}

}  // namespace tracklfs::control
