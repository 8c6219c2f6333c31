// File contents that shrink by a chosen amount.
#pragma once

#include <algorithm>
#include <string>

#include "base/random.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {

// Each 256 bytes begin with `noise_share` of noise, and that is about what they shrink to.
inline std::string compressible_text(Random& random, size_t size, double noise_share = 0.2) {
  static constexpr size_t kLineBytes = 256;
  const auto noise = static_cast<size_t>(noise_share * kLineBytes);
  std::string text(size, '.');
  for (size_t start = 0; start < size; start += kLineBytes) {
    random.fill(
        std::as_writable_bytes(std::span(text).subspan(start, std::min(noise, size - start))));
  }
  return text;
}

// Noise, text of several kinds, or noise with runs of zeros.
inline std::string assorted_text(Random& random, size_t size) {
  static constexpr std::array kNoiseShares{0.01, 0.1, 0.3, 0.6, 0.9, 1.0};
  std::string text =
      compressible_text(random, size, kNoiseShares[random.below(kNoiseShares.size())]);
  for (uint64_t runs = size > 0 ? random.below(3) : 0; runs > 0; --runs) {
    const size_t start = random.below(size);
    std::fill_n(&text[start], std::min<size_t>(random.below(6000), size - start), '\0');
  }
  return text;
}

}  // namespace tracklfs::test
