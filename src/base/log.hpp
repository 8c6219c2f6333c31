// Messages for the administrator. Safe from any thread.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <string_view>
#include <utility>

namespace tracklfs {

enum class Severity { kInfo, kWarning, kError };

using LogSink = std::function<void(Severity, std::string_view)>;

// Replaces the sink and returns the one before. An empty sink stands for stderr.
LogSink set_log_sink(LogSink sink);

// A message is one line, whatever the names in it hold: see printable().
void log_message(Severity severity, std::string_view message);

template <typename... Args>
void log(Severity severity, fmt::format_string<Args...> format, Args&&... args) {
  log_message(severity, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tracklfs
