#include "geom/doubt.hpp"

namespace tracklfs::geom {

std::string_view doubt_key(Doubt doubt) {
  switch (doubt) {
    case Doubt::kNoisy:
      return "too_noisy";
    case Doubt::kBlank:
      return "blank";
    case Doubt::kCached:
      return "cached";
    default:
      return "";
  }
}

std::string_view doubt_text(Doubt doubt) {
  switch (doubt) {
    case Doubt::kNoisy:
      return "too noisy to tell; try again while the drive and the processors are idle";
    case Doubt::kBlank:
      return "not rotating, or it answers unwritten sectors from memory: what was read is blank";
    case Doubt::kCached:
      return "cannot judge: a cache can answer every read";
    default:
      return "not rotating";
  }
}

}  // namespace tracklfs::geom
