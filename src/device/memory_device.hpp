#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "device/block_device.hpp"

namespace tracklfs::device {

// A sparse disk in memory. It starts out as `blank` bytes, and pages of those take no memory. Every
// request completes at once and is durable. A copy shares its pages with the original until either
// writes to them.
class MemoryDevice final : public BlockDevice {
 public:
  explicit MemoryDevice(uint64_t size_bytes, uint64_t sector_bytes = kSectorBytes,
                        std::byte blank = {});
  explicit MemoryDevice(DeviceInfo info, std::byte blank = {});
  MemoryDevice(const MemoryDevice& other);
  MemoryDevice& operator=(const MemoryDevice&) = delete;

  const DeviceInfo& info() const override { return info_; }
  void submit(IoRequest& request) override;
  void wait(IoRequest& /*request*/) override {}
  void use_size(uint64_t bytes) override { info_.set_size(bytes); }  // it may also be more
  bool discard(Extent extent) override;                              // it is then blank

  // Any bytes inside the device, with no rule of alignment.
  void peek(uint64_t offset, MutableBytes data) const;
  void poke(uint64_t offset, Bytes data);

  // The runs of whole blocks outside which everything is blank, in order.
  std::vector<Extent> stored_extents() const;

 private:
  struct Page;
  struct Chunk;

  const Page* find_page(uint64_t index) const;
  std::shared_ptr<Page>& own_slot(uint64_t index);
  void store(uint64_t offset, Bytes piece);

  DeviceInfo info_;
  std::vector<std::byte> blank_page_;
  mutable std::mutex mutex_;
  // Only pages and chunks that carry this mark are ours alone. Copying draws a new one.
  mutable uint64_t mark_;
  std::map<uint64_t, std::shared_ptr<Chunk>> chunks_;
};

}  // namespace tracklfs::device
