#pragma once

#include <cstdint>
#include <utility>

namespace tracklfs::lfs {

// While it lives, this thread's operations are made for that user, which decides whether they may
// take root's reserve. Without one, they may.
class OnBehalfOf {
 public:
  explicit OnBehalfOf(uint32_t uid) : outer_(std::exchange(current(), uid)) {}
  OnBehalfOf(const OnBehalfOf&) = delete;
  OnBehalfOf& operator=(const OnBehalfOf&) = delete;
  ~OnBehalfOf() { current() = outer_; }

  static bool is_root() { return current() == 0; }

 private:
  static uint32_t& current() {
    thread_local uint32_t uid = 0;
    return uid;
  }

  const uint32_t outer_;
};

}  // namespace tracklfs::lfs
