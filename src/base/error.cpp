#include "base/error.hpp"

#include <cstdlib>
#include <system_error>

#include "base/log.hpp"

namespace tracklfs {

std::string error_text(int code) {
  return std::generic_category().message(code);
}

void fail(int code) {
  throw Error(code, error_text(code));
}

void abort_on_bug(const char* claim, std::source_location where) {
  log(Severity::kError, "bug at {}:{}: expected that {}", where.file_name(), where.line(), claim);
  std::abort();
}

}  // namespace tracklfs
