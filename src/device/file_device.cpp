#include "device/file_device.hpp"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "device/device_lock.hpp"
#include "device/ring.hpp"
#include "device/sysfs_disk.hpp"
#include "device/transfer_queue.hpp"

namespace tracklfs::device {
namespace {

const char* advice_for_open(int error, bool read_only) {
  if (error == ENOENT) {
    return "; check the path, or make an image with mklfs --size";
  }
  if (error == EACCES || error == EPERM || error == EROFS) {
    return read_only ? "; this needs permission to read it" : "; this needs permission to write it";
  }
  return "";
}

FileDescriptor open_storage(const std::string& name, const OpenOptions& options) {
  const std::string path = options.opened_as.value_or(name);
  // Checked first, because opening a pipe or a tape can block or have effects.
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode)) {
    fail(ENOTBLK, "{}: is {}; give a block device or an image file", name,
         S_ISDIR(status.st_mode) ? "a directory" : "a special file");
  }
  FileDescriptor file = FileDescriptor::try_open(path, options.read_only ? O_RDONLY : O_RDWR);
  if (!file) {
    const int error = errno;
    fail(error, "{}: cannot open: {}{}", name, error_text(error),
         advice_for_open(error, options.read_only));
  }
  if (options.direct) {
    fcntl(file.get(), F_SETFL, O_DIRECT);  // some file systems refuse
  }
  return file;
}

void require_unprotected(const FileDescriptor& file, const std::string& name) {
  int write_protected = 0;
  if (ioctl(file.get(), BLKROGET, &write_protected) == 0 && write_protected != 0) {
    fail(EROFS, "{}: is write-protected; it can only be used read-only", name);
  }
}

void describe_block_device(const FileDescriptor& file, dev_t number, DeviceInfo& info) {
  int logical_bytes = 0;
  unsigned physical_bytes = 0;
  int alignment_offset = 0;  // -1 if no offset would align it
  if (ioctl(file.get(), BLKGETSIZE64, &info.size_bytes) != 0 ||
      ioctl(file.get(), BLKSSZGET, &logical_bytes) != 0 ||
      ioctl(file.get(), BLKPBSZGET, &physical_bytes) != 0 ||
      ioctl(file.get(), BLKALIGNOFF, &alignment_offset) != 0) {
    fail_errno("{}: cannot find its size", info.name);
  }
  if (!info.read_only) {
    require_unprotected(file, info.name);
  }
  info.logical_sector_bytes = logical_bytes;
  info.physical_sector_bytes = physical_bytes;
  if (info.logical_sector_bytes > kBlockBytes) {
    fail(EINVAL, "{}: has sectors of {} bytes; the largest supported is {}", info.name,
         logical_bytes, kBlockBytes);
  }
  // The offset is that to a RAID's chunk, if there is one, which matters only to speed.
  info.misaligned =
      info.physical_sector_bytes > info.logical_sector_bytes &&
      alignment_offset % static_cast<int>(std::min<uint64_t>(physical_bytes, kBlockBytes)) != 0;
  const SysfsDisk disk(number);
  info.host_managed = disk.is_host_managed();
  info.max_request_bytes = disk.max_request_bytes();
  info.max_scattered_bytes = disk.max_scattered_bytes();
  info.idles_between_threads = disk.idles_between_threads();
  info.drive_identity = disk.identity();
  info.offset_on_drive = sector_at(disk.partition_offset());
}

class FileDevice final : public BlockDevice {
 public:
  FileDevice(const std::string& path, const OpenOptions& options)
      : file_(open_storage(path, options)),
        info_{.name = path, .read_only = options.read_only},
        use_io_uring_(options.io_uring) {
    if (options.lock) {
      lock_.emplace(path, file_, options.read_only, options.timeout);
    }
    if (lock_ && options.reserve && access(path.c_str(), W_OK) == 0) {
      lock_->reserve();
    }
    describe(options);
    if (options.claim && target_.is_block_device) {
      claim_ = FileDescriptor::try_open(options.opened_as.value_or(path), O_RDONLY | O_EXCL);
    }
  }

  const DeviceInfo& info() const override { return info_; }

  void submit(IoRequest& request) override {
    if (!admit(request)) {
      return;
    }
    const std::lock_guard lock(mutex_);
    try {
      if (!queue_) {
        queue_ = make_transfer_queue(use_io_uring_);
      }
      const auto [entry, is_new] = transfers_.try_emplace(&request, target_, request);
      invariant(is_new, "a request is waited for before it is submitted again");
      queue_->start(entry->second);
    } catch (const std::exception&) {  // no memory, or no thread
      transfers_.erase(&request);
      request.error = ENOMEM;
    }
  }

  void wait(IoRequest& request) override {
    std::unique_lock lock(mutex_);
    auto entry = transfers_.extract(&request);
    lock.unlock();
    if (entry) {
      entry.mapped().await();
    }
  }

  // In the caller's thread, which saves two wake-ups, unless the kernel would make that wait.
  void execute(IoRequest& request) override {
    if (info_.idles_between_threads) {
      BlockDevice::execute(request);
      return;
    }
    // Only io_uring gives a block device a FUA write without a flush after it.
    const bool wants_fua = request.durable && target_.is_block_device;
    std::unique_ptr<Ring> ring = wants_fua ? borrow_ring() : nullptr;
    if (admit(request)) {
      Transfer transfer(target_, request);
      if (ring) {
        ring->run(transfer);
      } else {
        transfer.run();
      }
    }
    if (ring) {
      const std::lock_guard lock(mutex_);
      spare_rings_.push_back(std::move(ring));
    }
  }

  // The descriptor keeps its number, and requests in flight keep the file that they began with.
  void allow_writing() override {
    const std::lock_guard lock(reopening_);
    if (!info_.read_only) {
      return;
    }
    const FileDescriptor writable =
        file_.try_reopen(O_RDWR | (fcntl(file_.get(), F_GETFL) & O_DIRECT));
    if (!writable) {
      const int error = errno;
      fail(EROFS, "{}: it cannot be written, so it stays read-only: {}{}", info_.name,
           error_text(error), error == EBUSY ? "; unmount it, and mount it for writing" : "");
    }
    if (target_.is_block_device) {
      require_unprotected(writable, info_.name);
    }
    if (lock_) {
      lock_->make_exclusive(info_.name);
    }
    if (dup3(writable.get(), file_.get(), O_CLOEXEC) < 0) {
      fail_errno("{}: cannot open for writing", info_.name);
    }
    info_.read_only = false;
  }

  // A disk that is pulled loses its size, and its partitions their folders in sysfs.
  bool is_attached() const override {
    return measure() > 0 && (!disk_ || (disk_->is_listed() && !disk_->is_offline()));
  }

  uint64_t measure() const override {
    return round_down(std::max<off_t>(lseek(file_.get(), 0, SEEK_END), 0), kSectorBytes);
  }
  void use_size(uint64_t bytes) override { info_.set_size(bytes); }

  bool discard(Extent extent) override {
    if (info_.read_only || !info_.whole().contains(extent)) {
      return false;
    }
    const std::array<uint64_t, 2> range{byte_offset(extent.start), extent.bytes()};
    if (target_.is_block_device) {
      return ioctl(file_.get(), BLKDISCARD, range.data()) == 0;
    }
    return fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                     static_cast<off_t>(range[0]), static_cast<off_t>(range[1])) == 0;
  }

 private:
  void describe(const OpenOptions& options) {
    struct stat status{};
    if (fstat(file_.get(), &status) != 0) {
      fail_errno("{}: cannot find its size", info_.name);
    }
    if (S_ISBLK(status.st_mode)) {
      describe_block_device(file_, status.st_rdev, info_);
      if (const SysfsDisk disk(status.st_rdev); disk.is_listed()) {
        disk_ = disk;
      }
    } else {
      // An image is torn in the units of the disk that holds it.
      info_.size_bytes = round_down(options.image_bytes.value_or(status.st_size), kSectorBytes);
      info_.physical_sector_bytes = SysfsDisk(status.st_dev).physical_sector_bytes();
    }
    info_.physical_sector_bytes =
        std::clamp(info_.physical_sector_bytes, info_.logical_sector_bytes, kBlockBytes);
    info_.write_granule_bytes = info_.physical_sector_bytes;
    target_ = {file_.get(), S_ISBLK(status.st_mode), info_.logical_sector_bytes};
  }

  // False if the request is over already.
  bool admit(IoRequest& request) const {
    request.submitted = system_clock().now();
    request.completed = request.submitted;
    request.error = refusal(info_, request);
    const bool has_work =
        request.kind == IoRequest::Kind::kFlush ? !info_.read_only : !request.data.empty();
    return request.error == 0 && has_work;
  }

  std::unique_ptr<Ring> borrow_ring() {
    const std::lock_guard lock(mutex_);
    if (spare_rings_.empty()) {
      std::unique_ptr<Ring> ring = use_io_uring_ ? Ring::create(1) : nullptr;
      use_io_uring_ = ring != nullptr;
      return ring;
    }
    std::unique_ptr<Ring> ring = std::move(spare_rings_.back());
    spare_rings_.pop_back();
    return ring;
  }

  FileDescriptor file_;
  std::optional<DeviceLock> lock_;
  FileDescriptor claim_;
  DeviceInfo info_;
  TransferTarget target_;
  std::optional<SysfsDisk> disk_;
  std::mutex reopening_;

  std::mutex mutex_;
  bool use_io_uring_;
  std::vector<std::unique_ptr<Ring>> spare_rings_;
  std::unordered_map<const IoRequest*, Transfer> transfers_;
  std::unique_ptr<TransferQueue> queue_;  // last, so that it drains before the rest goes
};

}  // namespace

std::unique_ptr<BlockDevice> open_file_device(const std::string& path, const OpenOptions& options) {
  return std::make_unique<FileDevice>(path, options);
}

}  // namespace tracklfs::device
