#include "lfs/health.hpp"

#include "base/error.hpp"
#include "base/log.hpp"

namespace tracklfs::lfs {

void Health::fail(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  if (!failed_) {
    failure_ = cause;
    failed_ = true;
    log(Severity::kError, "{}; the volume is now read-only: unmount it and run fsck.lfs", cause);
  }
}

std::string Health::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void Health::require_working(int code) const {
  if (failed_) {
    tracklfs::fail(code, "the volume has failed: {}", failure());
  }
}

bool Health::note_damage(Sector sector) {
  static constexpr size_t kMaxRemembered = 65536;
  drive_errors_.count_read_error(sector);
  const std::lock_guard lock(mutex_);
  if (recent_damage_.size() >= kMaxRemembered) {
    recent_damage_.clear();
    named_damage_.clear();
  }
  const bool is_new = recent_damage_.insert(sector).second;
  damaged_blocks_ += is_new ? 1 : 0;
  return is_new;
}

bool Health::note_damage_in_file(Sector sector) {
  note_damage(sector);
  const std::lock_guard lock(mutex_);
  return named_damage_.insert(sector).second;
}

void Health::forget_damage() {
  const std::lock_guard lock(mutex_);
  named_damage_.clear();
  recent_damage_.clear();
  damaged_blocks_ = 0;
}

}  // namespace tracklfs::lfs
