#include "base/random.hpp"

#include <unistd.h>

#include <cstring>

#include "base/error.hpp"

namespace tracklfs {

uint64_t entropy() {
  uint64_t value = 0;
  if (getentropy(&value, sizeof(value)) != 0) {
    fail_errno("cannot get random bytes");
  }
  return value;
}

uint64_t Random::next() {
  state_ += 0x9e3779b97f4a7c15;
  uint64_t mixed = (state_ ^ (state_ >> 30)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
  return mixed ^ (mixed >> 31);
}

void Random::fill(std::span<std::byte> bytes) {
  for (; bytes.size() >= sizeof(uint64_t); bytes = bytes.subspan(sizeof(uint64_t))) {
    const uint64_t word = next();
    std::memcpy(bytes.data(), &word, sizeof(word));
  }
  for (std::byte& byte : bytes) {
    byte = static_cast<std::byte>(next());
  }
}

}  // namespace tracklfs
