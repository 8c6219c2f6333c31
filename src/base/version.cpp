#include "base/version.hpp"

namespace lfs {

std::string_view version() {
  return TRACKLFS_VERSION;
}

}  // namespace lfs
