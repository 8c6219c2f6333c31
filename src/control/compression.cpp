// Setting the compression of files, and what it saves.
#include "base/printable.hpp"
#include "control/handlers.hpp"
#include "maintenance/compress_tree.hpp"

namespace tracklfs::control {
namespace {

lfs::Stat file_or_directory(const AdminRequest& request) {
  const lfs::Stat stat = request.volume().inodes().stat(requested_file(request));
  if (!S_ISREG(stat.mode) && !S_ISDIR(stat.mode)) {
    fail(EINVAL, "{}: only files and directories can be compressed",
         printable(request.volume().names().path_of(stat.inode)));
  }
  return stat;
}

void require_compressible(const AdminRequest& request, const lfs::Stat& top) {
  lfs::Volume& volume = request.volume();
  const auto path = [&] { return printable(volume.names().path_of(top.inode)); };
  if (lfs::snapshot_of(top.inode) != 0) {
    fail(EROFS, "{}: snapshots are read-only; compress the live file, or a copy of this one",
         path());
  }
  if (!volume.is_writable()) {
    fail(EROFS, "{}: is read-only; remount it with -o rw first", request.device.info().name);
  }
  if ((top.flags & lfs::kImmutable) != 0) {
    fail(EPERM, "{}: is immutable; run chattr -i on it first", path());
  }
}

Json settings_of(lfs::Volume& volume, InodeNumber file) {
  const lfs::Compression own = volume.inodes().stat(file).compression;
  const lfs::Compression off{lfs::Compression::Method::kOff};
  return {{"setting", lfs::format_compression(own)},
          {"method", lfs::format_compression(own.or_else(volume.compression()).or_else(off))}};
}

}  // namespace

Json handle_compress(const AdminRequest& request) {
  lfs::Volume& volume = request.volume();
  const lfs::Stat top = file_or_directory(request);
  require_compressible(request, top);
  maintenance::CompressRequest wanted{.rewrite = request.arguments.at("rewrite"),
                                      .note_change = request.kernel_cache.drop_inode,
                                      .progress = request.progress};
  if (const Json& method = request.arguments.at("method"); !method.is_null()) {
    wanted.setting = lfs::parse_compression_setting(method.get<std::string>());
  }
  if (!wanted.rewrite && request.arguments.at("recursive") == false) {
    if (wanted.setting && wanted.setting != top.compression) {
      volume.inodes().set_compression(top.inode, *wanted.setting);
      request.kernel_cache.drop_inode(top.inode);
      volume.syncer().sync_file(top.inode);
    }
    return settings_of(volume, top.inode);
  }
  const maintenance::CompressResult done = maintenance::compress_tree(volume, top.inode, wanted);
  Json result = settings_of(volume, top.inode);
  result.update({{"rewritten_files", done.rewritten_files},
                 {"immutable_files", done.immutable_files},
                 {"damaged_files", done.damaged_files},
                 {"damaged_paths", Json::array()},
                 {"snapshot_bytes", volume.space().snapshot_blocks * kBlockBytes}});
  for (const InodeNumber file : done.damaged) {
    result["damaged_paths"].push_back(printable(volume.names().path_of(file)));
  }
  return result;
}

Json handle_compression_ratio(const AdminRequest& request) {
  const InodeNumber top = file_or_directory(request).inode;
  const maintenance::TreeSpace space =
      maintenance::measure_tree(request.volume(), top, request.progress);
  Json result = settings_of(request.volume(), top);
  result.update(
      {{"files", space.files},
       {"compressed_files", space.compressed_files},
       {"uncompressed_bytes", space.uncompressed_bytes},
       {"stored_bytes", space.stored_bytes},
       {"ratio",
        space.stored_bytes > 0 ? ratio(space.uncompressed_bytes, space.stored_bytes) : 1}});
  return result;
}

}  // namespace tracklfs::control
