#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "base/units.hpp"

namespace tracklfs::device {

// A flag that may change while other threads read or copy it.
class SharedFlag {
 public:
  SharedFlag(bool value) : value_(value) {}
  SharedFlag(const SharedFlag& other) : value_(other.value_.load()) {}
  SharedFlag& operator=(const SharedFlag& other) {
    value_ = other.value_.load();
    return *this;
  }
  operator bool() const { return value_; }

 private:
  std::atomic<bool> value_;
};

struct DeviceInfo {
  std::string name;  // as the user gave it
  uint64_t size_bytes = 0;
  uint64_t logical_sector_bytes = kSectorBytes;   // every request aligns to this
  uint64_t physical_sector_bytes = kSectorBytes;  // a torn write damages units of this
  // Within a track, writes align to this, counted from the track's start. It is the physical
  // sector, or a whole row of an array.
  uint64_t write_granule_bytes = kSectorBytes;
  uint64_t max_request_bytes = 0;  // the kernel splits larger requests; 0 if unknown
  // It splits at this too, unless the memory's pages happen to adjoin. No setting changes that.
  uint64_t max_scattered_bytes = 0;
  // The kernel's I/O scheduler keeps the drive idle for a thread whose request has just finished,
  // while other threads' requests wait. The device then sends all from one thread.
  bool idles_between_threads = false;
  SharedFlag read_only = false;  // until allow_writing()
  bool emulated = false;         // only for labelling results: behaviour never depends on it

  std::string drive_identity;  // model and serial number; empty if unknown
  Sector offset_on_drive;      // where a partition starts

  // An array keeps whole copies of its first `mirrored_bytes`, and stripes the rest. 0 otherwise.
  uint64_t mirrored_bytes = 0;

  bool misaligned = false;    // it starts inside one of the drive's physical sectors
  bool host_managed = false;  // a zoned drive, which takes writes only in sequence

  // These two are safe while another thread resizes the device.
  Extent whole() const {
    return {Sector{0}, std::atomic_ref(const_cast<uint64_t&>(size_bytes)).load() / kSectorBytes};
  }
  void set_size(uint64_t bytes) { std::atomic_ref(size_bytes).store(bytes); }
};

// One transfer. It and its memory stay in place from submit() until wait() has returned.
struct IoRequest {
  enum class Kind { kRead, kWrite, kFlush };

  Kind kind = Kind::kRead;
  Sector start;
  MutableBytes data;     // page-aligned; a write leaves it unchanged
  bool durable = false;  // this write, and no other, is on the medium when it completes (FUA)

  // The device sets these by the time that wait() returns.
  int error = 0;
  TimePoint submitted;
  TimePoint completed;

  Extent extent() const { return {start, data.size() / kSectorBytes}; }

  static IoRequest read(Sector start, MutableBytes data) { return {Kind::kRead, start, data}; }
  static IoRequest write(Sector start, Bytes data, bool durable = false) {
    return {Kind::kWrite, start, {const_cast<std::byte*>(data.data()), data.size()}, durable};
  }
  static IoRequest flush() { return {Kind::kFlush}; }
};

// The errno value with which a device of this shape refuses `request`, or 0 if it is in order.
int refusal(const DeviceInfo& info, const IoRequest& request);

// Throws if a volume on this device could not keep its promises.
void require_fit_to_format(const DeviceInfo& info);

// A disk with a volatile cache. Requests in flight complete in any order, and a flush covers the
// writes that completed before it was submitted. Safe from any thread.
class BlockDevice {
 public:
  // Says whether bytes are the right ones.
  using Verifier = std::function<bool(Bytes)>;

  virtual ~BlockDevice() = default;

  virtual const DeviceInfo& info() const = 0;

  // Failures are reported in IoRequest::error: these three never throw. Each submitted request is
  // waited for exactly once, by any thread.
  virtual void submit(IoRequest& request) = 0;
  virtual void wait(IoRequest& request) = 0;
  virtual void execute(IoRequest& request);  // both at once, which may be quicker

  // These throw an Error that names the device and the place.
  void check(const IoRequest& finished) const;
  void read(Sector start, MutableBytes data);
  void write(Sector start, Bytes data);
  void write_durably(Sector start, Bytes data);
  void flush();

  // Makes a device that was opened for reading writable, or throws. It may be in use meanwhile.
  virtual void allow_writing();

  // False once the drive has been pulled. It sends no request, so a sleeping drive stays asleep.
  virtual bool is_attached() const { return true; }

  // The size that the drive has now. info() keeps the one that it was opened with.
  virtual uint64_t measure() const { return info().whole().bytes(); }
  // Has info() give another size, of at most measure(). A device whose size is fixed ignores it.
  virtual void use_size(uint64_t /*bytes*/) {}

  // Tells the device that `extent` holds nothing. False where it has no use for that.
  virtual bool discard(Extent /*extent*/) { return false; }

  // The track that holds `sector`, if the device translates addresses. An array's is a stripe.
  virtual std::optional<Extent> track_at(Sector /*sector*/) { return std::nullopt; }

  // Executes a write wherever in `ranges` is quickest, at a multiple of `alignment_sectors` from
  // a range's start, and sets request.start. False, with nothing done, if it is not on offer.
  virtual bool range_write(IoRequest& /*request*/, std::span<const Extent> /*ranges*/,
                           uint64_t /*alignment_sectors*/) {
    return false;
  }

  // The drives that each hold a copy of the mirrored part, at the same addresses. They live as
  // long as this device. A plain disk is its own only mirror.
  virtual std::vector<BlockDevice*> mirrors() { return {this}; }

  // After a read failed or gave wrong bytes: fills `data` from redundancy until `is_right`
  // accepts it, and repairs the bad copy if it may write. False if no copy is right. It need not
  // be aligned to the device's sectors, and what lies beside it in those stays as each copy has it.
  virtual bool heal(Sector /*start*/, MutableBytes /*data*/, const Verifier& /*is_right*/) {
    return false;
  }

  // The drive that was opened with this device, to hold its volume's journal; or null. It is set
  // before the volume is opened.
  const std::shared_ptr<BlockDevice>& journal_device() const { return journal_device_; }
  void set_journal_device(std::shared_ptr<BlockDevice> drive) {
    journal_device_ = std::move(drive);
  }

 private:
  std::shared_ptr<BlockDevice> journal_device_;
};

}  // namespace tracklfs::device
