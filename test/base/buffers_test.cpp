#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

#include "base/aligned_buffer.hpp"
#include "base/budget.hpp"
#include "base/buffer_pool.hpp"
#include "base/random.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

TEST(BufferPool, ReusesBuffersButHoardsNoneBeyondTheMostInUse) {
  BufferPool& pool = BufferPool::shared();
  pool.reset();
  const std::byte* first = AlignedBuffer(kMiB).bytes().data();
  EXPECT_EQ(AlignedBuffer(kMiB - kBlockBytes).bytes().data(), first);
  Random random(1);
  for (int round = 0; round < 200; ++round) {
    const AlignedBuffer one(random.between(kMiB, 4 * kMiB));
    const AlignedBuffer other(random.between(kMiB, 4 * kMiB));
  }
  EXPECT_EQ(pool.usage().used_bytes, 0);
  EXPECT_LE(pool.usage().peak_bytes, (4 + 4 + 3) * kMiB);
}

TEST(Budget, ConcurrentSharesNeverExceedTheWhole) {
  Budget budget(10);
  std::atomic<uint64_t> lent = 0;
  std::vector<std::jthread> threads;
  for (uint64_t amount = 0; amount <= 12; ++amount) {
    threads.emplace_back([&, amount] {
      const uint64_t counted = std::min<uint64_t>(amount, 10);
      for (int round = 0; round < 20; ++round) {
        const Budget::Share share(budget, amount);
        EXPECT_LE(lent += counted, 10);
        std::this_thread::yield();
        lent -= counted;
      }
    });
  }
}

}  // namespace
}  // namespace tracklfs::test
