#include "base/budget.hpp"

#include <algorithm>
#include <condition_variable>

namespace tracklfs {

struct Budget::Waiter {
  uint64_t amount = 0;
  bool granted = false;
  std::condition_variable wake;
};

Budget::Share::Share(Budget& budget, uint64_t amount)
    : budget_(budget), amount_(std::min(amount, budget.whole_)) {
  if (amount_ == 0) {
    return;
  }
  std::unique_lock lock(budget.mutex_);
  if (budget.waiters_.empty() && budget.left_ >= amount_) {
    budget.left_ -= amount_;
    return;
  }
  Waiter waiter{amount_};
  budget.waiters_.push_back(&waiter);
  waiter.wake.wait(lock, [&] { return waiter.granted; });
}

void Budget::Share::shrink_to(uint64_t amount) {
  if (amount_ <= amount) {
    return;
  }
  const std::lock_guard lock(budget_.mutex_);
  budget_.left_ += amount_ - amount;
  amount_ = amount;
  for (auto& waiters = budget_.waiters_;
       !waiters.empty() && waiters.front()->amount <= budget_.left_; waiters.pop_front()) {
    budget_.left_ -= waiters.front()->amount;
    waiters.front()->granted = true;
    waiters.front()->wake.notify_one();
  }
}

bool Budget::is_mostly_lent() {
  const std::lock_guard lock(mutex_);
  return left_ < whole_ / 2;
}

}  // namespace tracklfs
