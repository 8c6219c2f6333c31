// Drives in memory that can fail, and an array of them.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <numeric>

#include "base/log.hpp"
#include "base/random.hpp"
#include "device/memory_device.hpp"
#include "raid/assembly.hpp"
#include "raid/rebuilder.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {

class TestDrive final : public BlockDevice {
 public:
  TestDrive(const std::string& name, uint64_t size_bytes)
      : memory(DeviceInfo{.name = name, .size_bytes = size_bytes}), info_(memory.info()) {}
  // A copy of what `other` holds.
  TestDrive(const std::string& name, const TestDrive& other)
      : memory(other.memory), info_(other.info_) {
    info_.name = name;
    info_.set_size(memory.measure());
  }

  const DeviceInfo& info() const override { return info_; }
  void wait(IoRequest& /*request*/) override {}
  bool discard(Extent extent) override { return memory.discard(extent); }
  uint64_t measure() const override { return memory.measure(); }
  void use_size(uint64_t bytes) override { info_.set_size(bytes); }

  void submit(IoRequest& request) override {
    const std::lock_guard lock(mutex_);
    const bool writes = request.kind == IoRequest::Kind::kWrite;
    const bool reads = request.kind == IoRequest::Kind::kRead;
    if (writes && before_write) {
      before_write(request);
    }
    read_requests += reads ? 1 : 0;
    written_bytes += writes ? request.data.size() : 0;
    const auto is_hit = [&](Extent bad) { return bad.overlaps(request.extent()); };
    request.error = refusal(info_, request);
    if (dead || (reads && std::ranges::any_of(unreadable, is_hit))) {
      request.error = EIO;
    }
    if (request.error != 0) {
      return;
    }
    if (writes) {
      std::erase_if(unreadable, [&](Extent bad) { return request.extent().contains(bad); });
    }
    memory.submit(request);
  }

  void set_read_only() { info_.read_only = true; }
  void corrupt(Sector sector) { memory.poke(byte_offset(sector) + 100, text_bytes("rotten")); }

  MemoryDevice memory;
  std::atomic<bool> dead = false;
  std::vector<Extent> unreadable;  // until written
  std::function<void(const IoRequest&)> before_write;
  uint64_t read_requests = 0;
  uint64_t written_bytes = 0;

 private:
  DeviceInfo info_;
  std::mutex mutex_;
};

using TestDrives = std::vector<std::shared_ptr<TestDrive>>;

inline TestDrives copies_of(const TestDrives& drives) {
  TestDrives copies;
  for (const auto& drive : drives) {
    copies.push_back(std::make_shared<TestDrive>(drive->info().name, *drive));
  }
  return copies;
}

inline TestDrives all_but(TestDrives drives, size_t member) {
  drives.erase(drives.begin() + static_cast<ptrdiff_t>(member));
  return drives;
}

inline std::unique_ptr<Array> assembled(const TestDrives& drives, bool degraded = false) {
  return assemble_array({drives.begin(), drives.end()}, degraded);
}

// The message of the Error that `action` throws.
inline std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was refused";
}

#define EXPECT_HOLDS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, std::string(text))

class ArrayRig : public testing::Test {
 protected:
  static constexpr uint64_t kMemberBytes = 24 * kMiB;
  static constexpr uint64_t kMirroredBytes = 4 * kMiB + 128 * kKiB;

  ArrayRig()
      : old_sink_(set_log_sink([this](Severity, std::string_view message) {
          const std::lock_guard lock(log_mutex_);
          logged.append(message).append("\n");
        })) {}
  ~ArrayRig() override { set_log_sink(old_sink_); }

  // Each member has tracks of its own size, and smaller ones in its inner half.
  void create(size_t members, uint64_t seed = 1) {
    drives.clear();
    std::vector<NewMember> joining;
    for (size_t member = 0; member < members; ++member) {
      drives.push_back(blank(fmt::format("drive{}", member)));
      const uint64_t outer = 264 + member % 3;
      const uint64_t inner = 200 + member % 2;
      const uint64_t half = kMemberBytes / kSectorBytes / 2;
      TrackMap tracks;
      tracks.append(TrackRun{Sector{0}, outer, half / outer});
      tracks.append(TrackRun{Sector{round_down(half, outer)}, inner, half / inner});
      joining.push_back({drives.back(), tracks});
    }
    array = create_array(plan_array(joining, {.mirrored_bytes = kMirroredBytes, .seed = seed}));
  }

  static std::shared_ptr<TestDrive> blank(const std::string& name, uint64_t bytes = kMemberBytes) {
    return std::make_shared<TestDrive>(name, bytes);
  }

  // The first `count` stripes.
  Extent stripes(uint64_t count) const {
    const StripeMap& map = array->map();
    Sector end = map.start();
    for (uint64_t stripe = 0; stripe < count; ++stripe) {
      end = map.stripe_at(end).extent.end();
    }
    return {map.start(), end - map.start()};
  }

  // The member that holds the array's block at `sector`, and where.
  std::pair<size_t, Sector> place_of(Sector sector) const {
    const StripeMap& map = array->map();
    const Stripe stripe = map.stripe_at(sector);
    const uint64_t block = (sector - stripe.extent.start) / kSectorsPerBlock;
    const uint64_t columns = map.members() - 1;
    const size_t member = map.data_member(stripe, block % columns);
    return {member, map.chunk_start(stripe, member) + block / columns * kSectorsPerBlock};
  }

  // Bytes that depend on the address and on `version` alone.
  static AlignedBuffer pattern(Extent extent, uint64_t version = 0) {
    AlignedBuffer buffer(extent.bytes());
    for (uint64_t sector = 0; sector < extent.sectors; ++sector) {
      Random((extent.start.value + sector) * 1000 + version)
          .fill(buffer.bytes().subspan(sector * kSectorBytes, 64));
      zero_bytes(buffer.bytes().subspan(sector * kSectorBytes + 64, kSectorBytes - 64));
    }
    return buffer;
  }

  static bool equal_bytes(Bytes left, Bytes right) { return as_text(left) == as_text(right); }

  void fill(Extent extent, uint64_t version = 0) {
    array->write(extent.start, pattern(extent, version).bytes());
  }

  static bool holds(BlockDevice& device, Extent extent, uint64_t version = 0) {
    AlignedBuffer buffer(extent.bytes());
    device.read(extent.start, buffer.bytes());
    return equal_bytes(buffer.bytes(), pattern(extent, version).bytes());
  }

  // Whether copies of the drives give the pattern, whichever one of them is left out.
  testing::AssertionResult is_redundant(Extent extent, uint64_t version = 0) const {
    for (size_t lost = 0; lost < drives.size(); ++lost) {
      if (!holds(*assembled(all_but(copies_of(drives), lost), true), extent, version)) {
        return testing::AssertionFailure() << "wrong without member " << lost;
      }
    }
    return testing::AssertionSuccess();
  }

  uint64_t total(uint64_t TestDrive::* counter) const {
    return std::accumulate(drives.begin(), drives.end(), uint64_t{0},
                           [&](uint64_t sum, const auto& drive) { return sum + *drive.*counter; });
  }

  TestDrives drives;
  std::unique_ptr<Array> array;
  std::string logged;

 private:
  std::mutex log_mutex_;
  LogSink old_sink_;
};

}  // namespace tracklfs::test
