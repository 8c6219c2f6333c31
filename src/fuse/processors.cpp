#include "fuse/processors.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <charconv>

#include "base/file_descriptor.hpp"

namespace tracklfs::fuse {

bool has_several_processors() {
  cpu_set_t allowed{};
  return sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) > 1;
}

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

}  // namespace tracklfs::fuse
