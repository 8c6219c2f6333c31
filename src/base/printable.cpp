#include "base/printable.hpp"

#include <fmt/format.h>

#include <boost/locale/utf.hpp>

namespace tracklfs {
namespace {

namespace utf = boost::locale::utf;

bool is_harmless(utf::code_point code) {
  const bool controls = code < ' ' || (code >= 0x7f && code <= 0x9f);
  const bool breaks_or_reorders =
      (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return utf::is_valid_codepoint(code) && !controls && !breaks_or_reorders;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    std::string_view::iterator end = text.begin();
    if (is_harmless(utf::utf_traits<char>::decode(end, text.end()))) {
      shown.append(text.begin(), end);
      text = {end, text.end()};
    } else {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
      text.remove_prefix(1);
    }
  }
  return shown;
}

}  // namespace tracklfs
