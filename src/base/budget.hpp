#pragma once

#include <cstdint>
#include <deque>
#include <mutex>

namespace tracklfs {

// An amount that threads borrow shares of, in the order in which they ask.
class Budget {
 public:
  // Waits until it can be had. A share of nothing does not wait, and one larger than the whole
  // takes the whole.
  class Share {
   public:
    Share(Budget& budget, uint64_t amount);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { shrink_to(0); }

    // Gives back what it has beyond `amount`.
    void shrink_to(uint64_t amount);

   private:
    Budget& budget_;
    uint64_t amount_;
  };

  explicit Budget(uint64_t whole) : whole_(whole), left_(whole) {}

  bool is_mostly_lent();

 private:
  struct Waiter;

  const uint64_t whole_;
  std::mutex mutex_;
  uint64_t left_;
  std::deque<Waiter*> waiters_;
};

}  // namespace tracklfs
