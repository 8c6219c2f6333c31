#include <gtest/gtest.h>

#include <array>

#include "base/bytes.hpp"
#include "base/crc32c.hpp"
#include "base/quantity.hpp"
#include "base/units.hpp"
#include "base/uuid.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

TEST(Crc32c, MatchesTheStandardCheckValue) {
  EXPECT_EQ(crc32c(text_bytes("123456789")), 0xe3069283);
  EXPECT_EQ(crc32c(text_bytes("6789"), crc32c(text_bytes("12345"))), 0xe3069283);
}

TEST(Crc32c, OfAZeroedBlockIsNotZero) {
  EXPECT_NE(crc32c(std::array<std::byte, kBlockBytes>{}), 0U);
}

TEST(Quantity, SizesAreReadAsPeopleTypeThem) {
  for (const char* text : {"4G", "4g", "4GiB", "4 GB", " 4gib ", "4096M", "4294967296"}) {
    EXPECT_EQ(parse_size(text), 4 * kGiB) << text;
  }
  EXPECT_EQ(parse_size("1.5T"), 1536 * kGiB);
}

TEST(Quantity, BadSizesAreRefused) {
  for (const char* text : {"", "G", "-1", "1,5G", "4X", "4GG", "nan", "1e3", "99999999P"}) {
    EXPECT_THROW(parse_size(text), Error) << text;
  }
}

TEST(Quantity, DurationsAreReadAsPeopleTypeThem) {
  EXPECT_EQ(parse_duration("500ms"), 500ms);
  EXPECT_EQ(parse_duration("20"), 20s);
  EXPECT_EQ(parse_duration("5 M"), 5min);
  EXPECT_EQ(parse_duration("1.5h"), 90min);
  EXPECT_THROW(parse_duration("soon"), Error);
}

TEST(VirtualClock, NeverGoesBack) {
  VirtualClock clock;
  clock.sleep_for(2s);
  clock.sleep_until(TimePoint(1s));
  EXPECT_EQ(clock.now(), TimePoint(2s));
}

TEST(Uuid, ARandomOneTakesTheLowByteOfSixteenDraws) {
  uint64_t next = 0xabf0;
  EXPECT_EQ(format_uuid(random_uuid([&] { return next++; })),
            "f0f1f2f3-f4f5-46f7-b8f9-fafbfcfdfeff");
  EXPECT_EQ(next, 0xabf0 + 16);
}

TEST(Uuid, IsReadInEitherCaseAndOnlyWhole) {
  EXPECT_EQ(format_uuid(parse_uuid("0F1C0B1E-52d4-4a57-9d0e-3b8a1c7e9f00").value()),
            "0f1c0b1e-52d4-4a57-9d0e-3b8a1c7e9f00");
  for (const char* text : {"", "0f1c0b1e", "gf1c0b1e-52d4-4a57-9d0e-3b8a1c7e9f00",
                           "0f1c0b1e-52d4-4a57-9d0e-3b8a1c7e9f000"}) {
    EXPECT_FALSE(parse_uuid(text)) << text;
  }
}

}  // namespace
}  // namespace tracklfs::test
