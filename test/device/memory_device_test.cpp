#include "device/memory_device.hpp"

#include "base/random.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {
namespace {

std::string contents_of(const MemoryDevice& device) {
  std::string contents(device.info().size_bytes, '?');
  device.peek(0, std::as_writable_bytes(std::span(contents)));
  return contents;
}

TEST(MemoryDevice, StoresOnlyWhatIsNotBlank) {
  MemoryDevice device(kMiB, kSectorBytes, std::byte{'x'});
  std::string expected(kMiB, 'x');
  expected.replace(5000, 2, 2, '\0');
  device.poke(0, std::as_bytes(std::span(expected).first(kMiB / 2)));
  EXPECT_TRUE(contents_of(MemoryDevice(device)) == expected);
  EXPECT_EQ(device.stored_extents(), (std::vector<Extent>{{{kSectorsPerBlock}, kSectorsPerBlock}}));
}

TEST(MemoryDevice, CopiesChangeIndependently) {
  constexpr uint64_t kSize = 3 * kMiB + 512;
  Random random(1);
  std::vector<std::pair<std::unique_ptr<MemoryDevice>, std::string>> copies;
  copies.emplace_back(std::make_unique<MemoryDevice>(kSize), std::string(kSize, '\0'));
  for (int step = 0; step < 400; ++step) {
    auto& [device, model] = copies[random.below(copies.size())];
    const Sector start{random.below(kSize / kSectorBytes)};
    const uint64_t room = device->info().whole().end() - start;
    if (step % 50 == 0) {
      copies.emplace_back(std::make_unique<MemoryDevice>(*device), std::string(model));
    } else if (random.chance(0.1)) {
      const Extent extent{start, random.between(1, room)};
      ASSERT_TRUE(device->discard(extent));
      model.replace(byte_offset(start), extent.bytes(), extent.bytes(), '\0');
    } else {
      const uint64_t sectors = random.between(1, std::min<uint64_t>(room, 300));
      const std::string data = seeded_text(step, sectors * kSectorBytes);
      device->write(start, text_bytes(data));
      model.replace(byte_offset(start), data.size(), data);
    }
  }
  for (const auto& [device, model] : copies) {
    EXPECT_TRUE(contents_of(*device) == model);
  }
}

TEST(MemoryDevice, StoresOnlyWhatIsNotZero) {
  MemoryDevice device(20 * kTiB);
  device.poke(kTiB + 4095, text_bytes("ab"));
  device.poke(0, text_bytes(std::string(kMiB, '\0')));
  EXPECT_EQ(device.stored_extents(), (std::vector<Extent>{{sector_at(kTiB), 16}}));
}

TEST(MemoryDevice, RefusesRequestsThatADiskWould) {
  MemoryDevice device(kMiB, 4096);
  const std::string block(4096, 'x');
  EXPECT_THROW(device.write(Sector{1}, text_bytes(block)), Error);
  EXPECT_THROW(device.write(Sector{0}, text_bytes(block).first(512)), Error);
  EXPECT_THROW(device.write(sector_at(kMiB), text_bytes(block)), Error);
  EXPECT_THROW(device.write(Sector{UINT64_MAX - 7}, text_bytes(block)), Error);
  EXPECT_TRUE(device.stored_extents().empty());
}

}  // namespace
}  // namespace tracklfs::test
