// Requests about the volume as a whole: features, space, syncing and trimming.
#include <sys/ioctl.h>

#include "fuse/operations/kernel_cache.hpp"

namespace tracklfs::fuse {
namespace {

// As in linux/fs.h, whose other names clash with the C library's.
struct TrimRange {
  uint64_t start;
  uint64_t length;
  uint64_t minimum;
};
constexpr unsigned kTrimIoctl = _IOWR('X', 121, TrimRange);
using LabelBuffer = std::array<char, 256>;
constexpr unsigned kGetLabelIoctl = _IOR(0x94, 49, LabelBuffer);
constexpr unsigned kSetLabelIoctl = _IOW(0x94, 50, LabelBuffer);

// Left out on purpose: the writeback cache, which would report ENOSPC only at fsync; atomic
// O_TRUNC, which needs opens; and revalidating cached data, which nothing else can change.
constexpr unsigned kWantedCapabilities =
    FUSE_CAP_ASYNC_READ | FUSE_CAP_ASYNC_DIO | FUSE_CAP_EXPORT_SUPPORT | FUSE_CAP_DONT_MASK |
    FUSE_CAP_IOCTL_DIR | FUSE_CAP_READDIRPLUS | FUSE_CAP_READDIRPLUS_AUTO |
    FUSE_CAP_PARALLEL_DIROPS | FUSE_CAP_POSIX_ACL | FUSE_CAP_CACHE_SYMLINKS;

// Read-ahead, direct I/O and write-back of mappings may take up to half of the receiver's threads,
// and all but a few of its buffers. One program can send any number of those at once, and the
// kernel holds the rest back where they are in no other request's way.
constexpr uint64_t kMaxBackgroundRequests = 32;
constexpr uint64_t kForegroundBuffers = 2;
static_assert(lfs::Limits::kMinRequestBuffers > kForegroundBuffers);

void on_init(void* backend, fuse_conn_info* connection) {
  const uint64_t buffers = static_cast<Backend*>(backend)->volume.limits().request_buffers;
  connection->want = connection->capable & kWantedCapabilities;
  connection->max_write = kMaxTransferBytes;
  connection->max_background =
      static_cast<unsigned>(std::min(buffers - kForegroundBuffers, kMaxBackgroundRequests));
  connection->congestion_threshold = connection->max_background;
  connection->time_gran = 1;
}

void on_destroy(void* backend) {
  static_cast<Backend*>(backend)->errands->wait_for_all();
}

void on_statfs(Request& request, fuse_ino_t /*inode*/) {
  await_forgets(request.backend());
  const lfs::SpaceUsage space = request.backend().volume.space();
  struct statvfs reply{};
  reply.f_bsize = kBlockBytes;
  reply.f_frsize = kBlockBytes;
  reply.f_blocks = space.total_blocks;
  reply.f_bfree = space.available_blocks;
  reply.f_bavail = space.available_blocks - space.reserved_blocks;
  reply.f_files = space.used_inodes + space.available_inodes;
  reply.f_ffree = space.available_inodes;
  reply.f_namemax = lfs::kMaxNameBytes;
  fuse_reply_statfs(request.handle(), &reply);
}

// The errno value of what the file has lost since its last fsync, or 0.
int take_lost_writes(const Request& request, InodeNumber inode) {
  LostWrites& lost = *request.backend().lost_writes;
  const int code = lost.empty() ? 0 : lost.take(request.inodes().stat(inode));
  if (code != 0) {
    drop_pages(request.backend(), inode);  // write-back does too, but only after its reply
  }
  return code;
}

void on_fsync(Request& request, fuse_ino_t inode, int /*data_only*/, fuse_file_info* /*file*/) {
  lfs::Syncer& syncer = request.backend().volume.syncer();
  if (current_extras().whole_volume) {
    syncer.sync_all();
    request.reply_done();
  } else {
    syncer.sync_file({inode});
    request.reply_error(take_lost_writes(request, {inode}));
  }
}

// False if the command is none of the two.
bool serve_label_ioctl(Request& request, unsigned command, std::string_view input) {
  lfs::Volume& volume = request.backend().volume;
  if (command == kGetLabelIoctl) {
    const std::string label = volume.superblock().label_text();
    fuse_reply_ioctl(request.handle(), 0, label.c_str(), label.size() + 1);
  } else if (command == kSetLabelIoctl) {
    request.require_administrator();
    volume.set_label(input.substr(0, input.find('\0')));
    fuse_reply_ioctl(request.handle(), 0, nullptr, 0);
  }
  return command == kGetLabelIoctl || command == kSetLabelIoctl;
}

void on_ioctl(Request& request, fuse_ino_t inode, unsigned command, void* /*address*/,
              fuse_file_info* /*file*/, unsigned /*flags*/, const void* input, size_t input_size,
              size_t /*output_size*/) {
  if (serve_flags_ioctl(request, {inode}, command,
                        {static_cast<const std::byte*>(input), input_size}) ||
      serve_label_ioctl(request, command, {static_cast<const char*>(input), input_size})) {
    return;
  }
  if (command != kTrimIoctl || input_size != sizeof(TrimRange)) {
    request.reply_error(ENOTTY);
    return;
  }
  request.require_administrator();
  TrimRange range{};
  std::memcpy(&range, input, sizeof range);
  const uint64_t size = request.backend().volume.device().info().whole().bytes();
  if (range.start >= size || range.length < kBlockBytes || range.minimum > size) {
    fail(EINVAL);
  }
  range.length = request.backend().trim(
      {sector_at(range.start), std::min(range.length, size - range.start) / kSectorBytes},
      range.minimum,
      [&](uint64_t, uint64_t) { return fuse_req_interrupted(request.handle()) == 0; });
  fuse_reply_ioctl(request.handle(), 0, &range, sizeof range);
}

}  // namespace

void add_volume_operations(fuse_lowlevel_ops& operations) {
  operations.init = on_init;
  operations.destroy = on_destroy;
  operations.statfs = guarded<on_statfs>;
  operations.fsync = guarded<on_fsync>;
  operations.fsyncdir = guarded<on_fsync>;
  operations.ioctl = guarded<on_ioctl>;
}

}  // namespace tracklfs::fuse
