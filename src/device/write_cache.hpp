// A drive's volatile write cache: how it is set, and switching it.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "device/block_device.hpp"

namespace tracklfs::device {

// As /sys/block/DISK/queue has them.
struct CacheSettings {
  bool write_cache = false;  // "write back", and not "write through"
  bool fua = false;          // without it, the kernel makes a durable write a write and a flush
  // A device, such as dm-0, that is stacked on the drive or on a partition of it. Empty if none.
  std::string holder;

  bool operator==(const CacheSettings&) const = default;
};

// Such as "write cache on, FUA off".
std::string describe(const CacheSettings& settings);

class WriteCache {
 public:
  virtual ~WriteCache() = default;

  // None where no one drive is known. It sends no request, so a sleeping drive stays asleep.
  virtual std::optional<CacheSettings> cache_settings() const = 0;
  // Tells both the drive and the kernel, so that flushes stay safe. Throws if either refuses.
  virtual void set_write_cache(bool on) = 0;
};

// That of the drive under one mirror, which must outlive it. An emulated drive has its own.
std::shared_ptr<WriteCache> write_cache_of(BlockDevice& drive);
// That of the drive which `path` is, is a partition of, or lies on.
std::shared_ptr<WriteCache> write_cache_under(const std::string& path);
// That of the drive with this folder in sysfs. `name` is for errors.
std::shared_ptr<WriteCache> write_cache_in(std::filesystem::path folder, std::string name);

// Sets a write cache for as long as it lives. Throws as set_write_cache() does, and rather than
// switch one on beneath a holder.
class ScopedWriteCache {
 public:
  ScopedWriteCache(WriteCache& cache, bool on);
  ScopedWriteCache(const ScopedWriteCache&) = delete;
  ScopedWriteCache& operator=(const ScopedWriteCache&) = delete;
  ~ScopedWriteCache();

 private:
  WriteCache& cache_;
  std::optional<bool> restore_;  // none if it was set so already
};

}  // namespace tracklfs::device
