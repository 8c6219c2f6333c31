#include "base/log.hpp"

#include <cerrno>
#include <cstdio>
#include <mutex>

#include "base/printable.hpp"

namespace tracklfs {
namespace {

std::mutex sink_mutex;
LogSink current_sink;

}  // namespace

LogSink set_log_sink(LogSink sink) {
  const std::lock_guard lock(sink_mutex);
  return std::exchange(current_sink, std::move(sink));
}

void log_message(Severity severity, std::string_view message) {
  const std::string line = printable(message);
  const std::lock_guard lock(sink_mutex);
  if (current_sink) {
    current_sink(severity, line);
  } else {
    std::fputs(fmt::format("{}: {}\n", program_invocation_short_name, line).c_str(), stderr);
  }
}

}  // namespace tracklfs
