#pragma once

#include <string_view>

namespace tracklfs::geom {

// Why a device in which reads show no rotation may rotate all the same.
enum class Doubt {
  kNone,
  kNoisy,   // reads are slow, and keep no beat
  kBlank,   // they are quick, but found only zeros, which some drives give from memory
  kCached,  // the device fits in a cache
};

// For programs. Empty for kNone.
std::string_view doubt_key(Doubt doubt);
// For people: what can be said of such a device's rotation.
std::string_view doubt_text(Doubt doubt);

}  // namespace tracklfs::geom
