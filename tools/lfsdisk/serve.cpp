// A FUSE file system with one file, "disk", whose reads, writes and syncs go to an emulated drive.
#include <fuse_lowlevel.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "base/aligned_buffer.hpp"
#include "lfsdisk/commands.hpp"
#include "open/open_drive.hpp"

namespace tracklfs::lfsdisk {
namespace {

constexpr fuse_ino_t kDiskInode = FUSE_ROOT_ID + 1;
constexpr std::string_view kDiskName = "disk";
constexpr double kAttributeSeconds = 86'400;
// Each request in flight has a thread. This is more than a drive queues.
constexpr unsigned kServingThreads = 64;

device::BlockDevice& served_drive(fuse_req_t request) {
  return *static_cast<device::BlockDevice*>(fuse_req_userdata(request));
}

struct stat attributes_of(fuse_req_t request, fuse_ino_t inode) {
  struct stat status{};
  status.st_ino = inode;
  status.st_uid = getuid();
  status.st_gid = getgid();
  status.st_mode = inode == kDiskInode ? S_IFREG | 0600 : S_IFDIR | 0700;
  status.st_nlink = inode == kDiskInode ? 1 : 2;
  if (inode == kDiskInode) {
    status.st_size = static_cast<off_t>(served_drive(request).info().size_bytes);
    status.st_blocks = status.st_size / static_cast<off_t>(kSectorBytes);
  }
  return status;
}

// The whole sectors around some bytes of the file, cut off at its end.
struct ServedRange {
  ServedRange(const device::DeviceInfo& drive, uint64_t offset, uint64_t size) {
    thread_local AlignedBuffer buffer;
    offset = std::min(offset, drive.size_bytes);
    size = std::min(size, drive.size_bytes - offset);
    const uint64_t first = round_down(offset, drive.logical_sector_bytes);
    const uint64_t length = round_up(offset + size, drive.logical_sector_bytes) - first;
    if (buffer.size() < length) {
      buffer = AlignedBuffer(length);
    }
    start = sector_at(first);
    sectors = buffer.bytes().first(length);
    wanted = sectors.subspan(offset - first, size);
  }

  Sector start;
  MutableBytes sectors;
  MutableBytes wanted;
};

int run_on_drive(fuse_req_t request, device::IoRequest io) {
  served_drive(request).execute(io);
  return io.error;
}

void serve_init(void* /*drive*/, fuse_conn_info* connection) {
  connection->max_background = kServingThreads;
  connection->congestion_threshold = kServingThreads;
}

void serve_lookup(fuse_req_t request, fuse_ino_t /*parent*/, const char* name) {
  if (name != kDiskName) {
    fuse_reply_err(request, ENOENT);
    return;
  }
  const fuse_entry_param entry{kDiskInode, 0, attributes_of(request, kDiskInode), kAttributeSeconds,
                               kAttributeSeconds};
  fuse_reply_entry(request, &entry);
}

void serve_getattr(fuse_req_t request, fuse_ino_t inode, fuse_file_info* /*file*/) {
  const struct stat status = attributes_of(request, inode);
  fuse_reply_attr(request, &status, kAttributeSeconds);
}

// Like a block device, the file keeps its size when it is truncated.
void serve_setattr(fuse_req_t request, fuse_ino_t inode, struct stat* /*status*/, int /*fields*/,
                   fuse_file_info* file) {
  serve_getattr(request, inode, file);
}

void serve_open(fuse_req_t request, fuse_ino_t /*inode*/, fuse_file_info* file) {
  file->direct_io = 1;
  fuse_reply_open(request, file);
}

void serve_read(fuse_req_t request, fuse_ino_t /*inode*/, size_t size, off_t offset,
                fuse_file_info* /*file*/) {
  const ServedRange range(served_drive(request).info(), offset, size);
  const int error =
      range.wanted.empty()
          ? 0
          : run_on_drive(request, device::IoRequest::read(range.start, range.sectors));
  const std::string_view bytes = as_text(range.wanted);
  error != 0 ? fuse_reply_err(request, error) : fuse_reply_buf(request, bytes.data(), bytes.size());
}

void serve_write(fuse_req_t request, fuse_ino_t /*inode*/, const char* data, size_t size,
                 off_t offset, fuse_file_info* /*file*/) {
  const ServedRange range(served_drive(request).info(), offset, size);
  int error = range.wanted.empty() ? ENOSPC : 0;
  if (error == 0 && range.wanted.size() != range.sectors.size()) {
    error = run_on_drive(request, device::IoRequest::read(range.start, range.sectors));
  }
  if (error == 0) {
    copy_bytes(range.wanted, text_bytes({data, range.wanted.size()}));
    error = run_on_drive(request, device::IoRequest::write(range.start, range.sectors));
  }
  error != 0 ? fuse_reply_err(request, error) : fuse_reply_write(request, range.wanted.size());
}

void serve_fsync(fuse_req_t request, fuse_ino_t /*inode*/, int /*data_only*/,
                 fuse_file_info* /*file*/) {
  fuse_reply_err(request, run_on_drive(request, device::IoRequest::flush()));
}

void serve_readdir(fuse_req_t request, fuse_ino_t /*inode*/, size_t size, off_t offset,
                   fuse_file_info* /*file*/) {
  static constexpr std::array<std::string_view, 3> kNames{".", "..", kDiskName};
  std::array<char, 64> entry{};
  size_t length = 0;
  if (const auto index = static_cast<size_t>(offset); index < kNames.size()) {
    const struct stat status =
        attributes_of(request, kNames[index] == kDiskName ? kDiskInode : FUSE_ROOT_ID);
    const std::string name(kNames[index]);
    length =
        fuse_add_direntry(request, entry.data(), entry.size(), name.c_str(), &status, offset + 1);
  }
  fuse_reply_buf(request, entry.data(), std::min(length, size));
}

using ServingSession = std::unique_ptr<fuse_session, void (*)(fuse_session*)>;

ServingSession start_session(device::BlockDevice& drive) {
  static constexpr fuse_lowlevel_ops kOperations{
      .init = serve_init,
      .lookup = serve_lookup,
      .getattr = serve_getattr,
      .setattr = serve_setattr,
      .open = serve_open,
      .read = serve_read,
      .write = serve_write,
      .fsync = serve_fsync,
      .readdir = serve_readdir,
  };
  fuse_args words{};
  fuse_opt_add_arg(&words, "lfsdisk");
  fuse_opt_add_arg(&words, "-ofsname=lfsdisk,subtype=lfsdisk");
  ServingSession session(fuse_session_new(&words, &kOperations, sizeof kOperations, &drive),
                         fuse_session_destroy);
  fuse_opt_free_args(&words);
  if (!session || fuse_set_signal_handlers(session.get()) != 0) {
    fail(EIO, "cannot start a FUSE session");
  }
  return session;
}

int serve_drive(const cli::Arguments& arguments) {
  const std::string& spec = arguments.operand(0);
  const std::string& folder = arguments.operand(1);
  if (open::parse_drive_spec(spec).model.empty()) {
    throw cli::UsageError(fmt::format("{0}: not an emulated drive; write sim:x300:{0}", spec));
  }
  if (std::error_code unreachable; !std::filesystem::is_directory(folder, unreachable)) {
    fail(ENOTDIR, "{}: not a directory; make an empty one to serve the drive in", folder);
  }
  const std::unique_ptr<device::BlockDevice> drive = open::open_drive(spec, system_clock(), {});
  const ServingSession session = start_session(*drive);
  if (fuse_session_mount(session.get(), folder.c_str()) != 0) {
    fail(EIO, "{}: cannot mount; this needs access to /dev/fuse, and fusermount3", folder);
  }
  const std::unique_ptr<fuse_loop_config, void (*)(fuse_loop_config*)> loop(fuse_loop_cfg_create(),
                                                                            fuse_loop_cfg_destroy);
  fuse_loop_cfg_set_max_threads(loop.get(), kServingThreads);
  const int outcome = fuse_session_loop_mt(session.get(), loop.get());
  fuse_session_unmount(session.get());
  fuse_remove_signal_handlers(session.get());
  drive->flush();
  if (outcome < 0) {
    fail(-outcome, "{}: serving failed: {}", folder, error_text(-outcome));
  }
  return 0;
}

}  // namespace

cli::Command serve_command() {
  return {
      .name = "serve",
      .purpose = "Show an emulated drive as DIR/disk, in real time, until DIR is unmounted",
      .operands = {"sim:MODEL:IMAGE", "DIR"},
      .run = serve_drive,
      .details =
          "Make a block device of it with: losetup --find --show --direct-io=on DIR/disk\n"
          "Without direct I/O the loop device sends one page at a time.",
  };
}

}  // namespace tracklfs::lfsdisk
