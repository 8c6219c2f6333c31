#include "fuse/errands.hpp"

namespace tracklfs::fuse {
namespace {

constexpr size_t kMaxErrands = 512;

}  // namespace

bool Errands::try_start(const std::function<void()>& work) {
  const std::lock_guard lock(mutex_);
  started_.remove_if([](const std::future<void>& errand) {
    return errand.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  if (started_.size() == kMaxErrands) {
    return false;
  }
  try {
    started_.push_back(std::async(std::launch::async, work));
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

void Errands::wait_for_all() {
  const std::lock_guard lock(mutex_);
  started_.clear();
}

}  // namespace tracklfs::fuse
