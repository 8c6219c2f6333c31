#include "fuse/relay.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <charconv>

#include "base/clock.hpp"
#include "base/file_descriptor.hpp"

namespace tracklfs::fuse {
namespace {

// If the processor is not to be had by then, the deputy may take any other.
constexpr Duration kMaxWaitForDeputy = std::chrono::microseconds(200);

}  // namespace

std::optional<unsigned> processor_of(pid_t thread) {
  constexpr unsigned kNameField = 2;  // in brackets, and it may hold anything
  constexpr unsigned kProcessorField = 39;
  const FileDescriptor file(
      open(fmt::format("/proc/{0}/task/{0}/stat", thread).c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> buffer{};
  const ssize_t size = file ? read(file.get(), buffer.data(), buffer.size()) : 0;
  const std::string_view line(buffer.data(), std::max<ssize_t>(size, 0));
  size_t space = line.rfind(')');
  for (unsigned field = kNameField; field < kProcessorField && space < line.size(); ++field) {
    space = line.find(' ', space + 1);
  }
  unsigned processor = 0;
  if (space >= line.size() ||
      std::from_chars(line.data() + space + 1, line.data() + line.size(), processor).ec !=
          std::errc{}) {
    return std::nullopt;
  }
  return processor;
}

void Relay::wait() {
  std::unique_lock lock(mutex_);
  deputy_ = gettid();
  const uint64_t calls = calls_;
  called_.wait(lock, [&] { return calls_ != calls || stopped_; });
  if (calls_ != calls) {
    sched_setaffinity(0, sizeof allowed_, &allowed_);
    lock.unlock();
    awaits_deputy_ = false;
  }
}

bool Relay::pass_to(unsigned processor) {
  cpu_set_t only{};
  CPU_SET(processor, &only);
  std::unique_lock lock(mutex_);
  if (stopped_ || !deputy_ || awaits_deputy_) {
    return false;
  }
  const pid_t deputy = *deputy_;
  if (sched_getaffinity(deputy, sizeof allowed_, &allowed_) != 0 ||
      !CPU_ISSET(processor, &allowed_) || sched_setaffinity(deputy, sizeof only, &only) != 0) {
    return false;
  }
  const cpu_set_t allowed = allowed_;
  deputy_.reset();
  ++calls_;
  awaits_deputy_ = true;
  lock.unlock();
  called_.notify_all();

  const TimePoint deadline = system_clock().now() + kMaxWaitForDeputy;
  while (awaits_deputy_ && system_clock().now() < deadline) {
  }
  if (awaits_deputy_) {
    sched_setaffinity(deputy, sizeof allowed, &allowed);
  }
  wait();
  return true;
}

void Relay::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  called_.notify_all();
}

}  // namespace tracklfs::fuse
