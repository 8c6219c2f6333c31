#pragma once

#include <algorithm>
#include <deque>
#include <memory>

#include "device/block_device.hpp"

namespace tracklfs::raid {

// A drive stays open for as long as it is a member or has a request in flight.
using Drive = std::shared_ptr<device::BlockDevice>;

// Requests that go to several members at once.
class MemberBatch {
 public:
  struct Part {
    size_t member = 0;
    Drive drive;
    device::IoRequest request;
  };

  // Does nothing if there is no drive.
  void add(size_t member, Drive drive, device::IoRequest request) {
    if (drive) {
      parts_.push_back({member, std::move(drive), request});
    }
  }

  void submit() {
    for (Part& part : parts_) {
      part.drive->submit(part.request);
    }
  }

  void wait() {
    for (Part& part : parts_) {
      part.drive->wait(part.request);
    }
  }

  void execute() {
    submit();
    wait();
  }

  bool succeeded() const {
    return std::ranges::all_of(parts_, [](const Part& part) { return part.request.error == 0; });
  }

  const std::deque<Part>& parts() const { return parts_; }

 private:
  std::deque<Part> parts_;
};

}  // namespace tracklfs::raid
