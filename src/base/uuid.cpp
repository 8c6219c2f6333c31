#include "base/uuid.hpp"

#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/string_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

#include <algorithm>
#include <stdexcept>

namespace tracklfs {
namespace {

// A random engine that fills its words from the low end, with one byte of each draw.
struct BytewiseEngine {
  using result_type = uint32_t;
  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return UINT32_MAX; }

  result_type operator()() const {
    result_type word = 0;
    for (int shift = 0; shift < 32; shift += 8) {
      word |= result_type{static_cast<uint8_t>(draw())} << shift;
    }
    return word;
  }

  std::function<uint64_t()> draw;
};

Uuid uuid_from_boost(const boost::uuids::uuid& value) {
  Uuid uuid{};
  std::ranges::copy(value, uuid.begin());
  return uuid;
}

}  // namespace

Uuid random_uuid(const std::function<uint64_t()>& draw) {
  BytewiseEngine engine{draw};
  return uuid_from_boost(boost::uuids::basic_random_generator<BytewiseEngine>(engine)());
}

std::optional<Uuid> parse_uuid(std::string_view text) {
  try {
    return uuid_from_boost(boost::uuids::string_generator()(text.begin(), text.end()));
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

std::string format_uuid(const Uuid& uuid) {
  boost::uuids::uuid value{};
  std::ranges::copy(uuid, value.begin());
  return boost::uuids::to_string(value);
}

}  // namespace tracklfs
