#include "base/version.hpp"

namespace tracklfs {

std::string_view version() {
  return TRACKLFS_VERSION;
}

}  // namespace tracklfs
