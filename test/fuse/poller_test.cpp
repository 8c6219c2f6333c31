#include "fuse/poller.hpp"

#include <gtest/gtest.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <thread>

#include "fuse/processors.hpp"
#include "fuse/relay.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

class Polling : public testing::Test {
 protected:
  static constexpr unsigned kNear = 2;
  static constexpr unsigned kDistant = 3;
  static constexpr unsigned kNever = UINT_MAX;

  // Polls for a request that the `arrival`th look finds, and gives its sender if that is distant.
  pid_t poll(unsigned arrival, uint32_t sender = 7, uint32_t opcode = FUSE_LOOKUP) {
    const fuse_in_header header{.opcode = opcode, .pid = sender};
    looks = 0;
    const auto look = [&] {
      clock.sleep_for(time_per_look);
      return ++looks == arrival ? std::as_bytes(std::span(&header, 1)) : Bytes();
    };
    return poller.poll(look, may_wait).distant_sender;
  }

  unsigned moves_in(unsigned requests, unsigned arrival) {
    unsigned moves = 0;
    for (; requests > 0; --requests) {
      moves += poll(arrival) != 0 ? 1 : 0;
    }
    return moves;
  }

  VirtualClock clock;
  Poller poller{clock};
  Duration time_per_look = std::chrono::microseconds(1);
  bool may_wait = true;
  unsigned looks = 0;
};

TEST_F(Polling, AsksForAMoveOnlyTowardOneThreadThatWaitsFarAway) {
  EXPECT_EQ(moves_in(100, kNear), 0U);
  for (uint32_t request = 0; request < 100; ++request) {
    EXPECT_EQ(poll(kDistant, 1 + request % 2), 0);
    EXPECT_EQ(poll(kDistant, 0, FUSE_FORGET), 0);
  }
  poll(kDistant, 7);
  EXPECT_EQ(poll(kDistant, 7), 7);
}

TEST_F(Polling, MovesThatDoNotPayBecomeRareUntilOneDoes) {
  EXPECT_GE(moves_in(100, kDistant), 30U);
  moves_in(20'000, kDistant);
  EXPECT_LE(moves_in(20'000, kDistant), 130U);
  moves_in(100, kNear);
  EXPECT_GE(moves_in(10, kDistant), 2U);
}

TEST_F(Polling, AfterLosingItsProcessorItOnlySpinsForAWhile) {
  time_per_look = std::chrono::milliseconds(3);
  poll(kNear);
  time_per_look = std::chrono::microseconds(1);
  EXPECT_EQ(moves_in(100, kDistant), 0U);
  EXPECT_EQ(looks, kDistant);
  clock.sleep_for(std::chrono::seconds(1));
  EXPECT_GT(moves_in(100, kDistant), 0U);
}

TEST_F(Polling, WhileCommitsAreComingItOnlySpins) {
  for (const bool polled : {true, false}) {
    may_wait = polled;
    EXPECT_EQ(poll(polled ? kDistant : 1, 7, FUSE_FSYNC), 0);
    may_wait = true;
    EXPECT_EQ(moves_in(100, kDistant), 0U);
    EXPECT_EQ(looks, kDistant);
    clock.sleep_for(std::chrono::seconds(1));
    EXPECT_GT(moves_in(11, kDistant), 0U);
  }
}

TEST_F(Polling, ASlowProgramIsSeldomPolledFor) {
  unsigned polls = 0;
  for (unsigned request = 0; request < 2000; ++request) {
    poll(kNever);
    EXPECT_GE(looks, 1U);
    polls += looks > 1 ? 1 : 0;
  }
  EXPECT_GT(polls, 1U);
  EXPECT_LE(polls, 40U);
}

cpu_set_t allowed_processors() {
  cpu_set_t allowed{};
  EXPECT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  return allowed;
}

TEST(Processors, FindsAThreadsProcessorWhateverItsName) {
  std::thread([] {
    const unsigned processor = sched_getcpu();
    cpu_set_t only{};
    CPU_SET(processor, &only);
    ASSERT_EQ(sched_setaffinity(0, sizeof only, &only), 0);
    EXPECT_FALSE(has_several_processors());
    pthread_setname_np(pthread_self(), "a) 9 (\n) 9");
    EXPECT_EQ(processor_of(gettid()), processor);
  }).join();
  EXPECT_FALSE(processor_of(INT_MAX));
}

TEST(Relay, ConcurrentThreadsTakeTurnsAndNeitherStaysBound) {
  constexpr unsigned kTurns = 50;
  const cpu_set_t allowed = allowed_processors();
  Relay relay;
  EXPECT_FALSE(relay.pass_to(sched_getcpu())) << "there is no deputy yet";
  std::atomic<unsigned> turns = 0;
  const auto work = [&](unsigned parity) {
    while (turns < kTurns) {
      EXPECT_EQ(turns++ % 2, parity);
      const cpu_set_t now = allowed_processors();
      EXPECT_TRUE(CPU_EQUAL(&now, &allowed));
      EXPECT_FALSE(relay.pass_to(CPU_SETSIZE));
      while (turns < kTurns && !relay.pass_to(sched_getcpu())) {
        std::this_thread::yield();
      }
    }
    relay.stop();
  };
  const std::jthread deputy([&] {
    relay.wait();
    work(1);
  });
  work(0);
  EXPECT_EQ(turns, kTurns);
}

}  // namespace
}  // namespace tracklfs::test
