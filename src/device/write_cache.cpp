#include "device/write_cache.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "base/log.hpp"
#include "device/sysfs_disk.hpp"

namespace tracklfs::device {
namespace {

std::string first_line_of(const std::filesystem::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

std::string any_holder(const std::filesystem::path& drive_folder) {
  std::error_code absent;
  std::vector folders{drive_folder};
  for (const auto& entry : std::filesystem::directory_iterator(drive_folder, absent)) {
    if (std::filesystem::exists(entry.path() / "partition", absent)) {
      folders.push_back(entry.path());
    }
  }
  for (const std::filesystem::path& folder : folders) {
    const std::filesystem::directory_iterator holder(folder / "holders", absent);
    if (holder != std::filesystem::directory_iterator()) {
      return holder->path().filename();
    }
  }
  return "";
}

// Writing to queue/write_cache, or a "temporary" cache_type, would only stop the kernel's flushes
// and leave the drive caching. A plain cache_type goes to the drive, which is then asked again.
class SysfsWriteCache final : public WriteCache {
 public:
  SysfsWriteCache(std::filesystem::path folder, std::string name)
      : folder_(std::move(folder)), name_(std::move(name)) {}

  std::optional<CacheSettings> cache_settings() const override {
    const std::string mode = first_line_of(folder_ / "queue/write_cache");
    if (mode.empty()) {
      return std::nullopt;
    }
    return CacheSettings{mode == "write back", first_line_of(folder_ / "queue/fua") == "1",
                         any_holder(folder_)};
  }

  void set_write_cache(bool on) override {
    const std::filesystem::path control = cache_type_path();
    const std::string before = first_line_of(control);
    // The same attribute switches the read cache, which stays as it is.
    const bool caches_reads = before == "write back" || before == "write through";
    const std::string wanted = on ? (caches_reads ? "write back" : "write back, no read (daft)")
                                  : (caches_reads ? "write through" : "none");
    const std::string line = wanted + '\n';
    const FileDescriptor file = FileDescriptor::try_open(control, O_WRONLY | O_TRUNC);
    if (!file || ::write(file.get(), line.data(), line.size()) < 0) {
      const int error = errno;
      fail(error, "{}: cannot switch the drive's write cache: {}{}", name_, error_text(error),
           error == EACCES ? "; this needs root" : "");
    }
    if (first_line_of(control) != wanted) {
      fail(ENOTSUP, "{}: the drive, or a bridge before it, keeps its write cache {}", name_,
           on ? "off" : "on");
    }
  }

 private:
  std::filesystem::path cache_type_path() const {
    std::error_code absent;
    const std::filesystem::directory_iterator disk(folder_ / "device/scsi_disk", absent);
    if (disk == std::filesystem::directory_iterator()) {
      fail(ENOTSUP, "{}: only a SATA, SAS or USB drive's write cache can be switched", name_);
    }
    return disk->path() / "cache_type";
  }

  std::filesystem::path folder_;
  std::string name_;
};

}  // namespace

std::string describe(const CacheSettings& settings) {
  return settings.write_cache ? fmt::format("write cache on, FUA {}", settings.fua ? "on" : "off")
                              : "write cache off";
}

std::shared_ptr<WriteCache> write_cache_of(BlockDevice& drive) {
  if (auto* own = dynamic_cast<WriteCache*>(&drive)) {
    return {own, [](WriteCache* /*not_owned*/) {}};
  }
  return write_cache_under(drive.info().name);
}

std::shared_ptr<WriteCache> write_cache_under(const std::string& path) {
  // A path that is gone leaves the number 0, which is no disk's.
  struct stat status{};
  stat(path.c_str(), &status);
  const SysfsDisk disk(S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev);
  return write_cache_in(disk.drive_folder(), path);
}

std::shared_ptr<WriteCache> write_cache_in(std::filesystem::path folder, std::string name) {
  return std::make_shared<SysfsWriteCache>(std::move(folder), std::move(name));
}

ScopedWriteCache::ScopedWriteCache(WriteCache& cache, bool on) : cache_(cache) {
  const std::optional<CacheSettings> before = cache.cache_settings();
  if (!before || before->write_cache != on) {
    // The device mapper may have decided, when it was set up, that the drive needs no flushes.
    if (on && before && !before->holder.empty()) {
      fail(EBUSY,
           "{} lies on the drive, and might not flush its write cache, so that stays off; stop {} "
           "first",
           before->holder, before->holder);
    }
    cache.set_write_cache(on);
    restore_ = !on;
  }
}

ScopedWriteCache::~ScopedWriteCache() {
  try {
    if (restore_) {
      cache_.set_write_cache(*restore_);
    }
  } catch (const Error& error) {
    log(Severity::kWarning, "{}; the cache stays {}", error.what(), *restore_ ? "off" : "on");
  }
}

}  // namespace tracklfs::device
