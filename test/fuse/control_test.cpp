#include <gtest/gtest.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include <future>

#include "fuse/control/client.hpp"
#include "fuse/control/server.hpp"

namespace lfs {
namespace {

using nlohmann::json;
using namespace std::chrono_literals;

class ControlTest : public testing::Test {
 protected:
  ControlCommands make_commands() {
    return {{"echo", [](const json& arguments, const Progress&) { return arguments; }},
            {"refuse", [](const json&, const Progress&) -> json { fail(ENOSPC, "no room"); }},
            {"endless", [this](const json&, const Progress& progress) {
               started.set_value();
               while (progress(3, 10)) {
                 std::this_thread::sleep_for(1ms);
               }
               cancelled.set_value();
               return json("stopped");
             }}};
  }

  int error_of(const std::string& command, const Progress& progress = {}) const {
    try {
      ControlClient(mount).call(command, {}, progress);
      return 0;
    } catch (const Error& error) {
      return error.code();
    }
  }

  std::promise<void> started;
  std::promise<void> cancelled;
  MountEntry mount{
      .device_number = fmt::format("test:{}", getpid()), .directory = "/mnt", .owner = geteuid()};
  ControlCommands commands = make_commands();
  ControlServer server{mount, commands};
};

TEST_F(ControlTest, CarriesSeveralCallsAndLargeAnswers) {
  ControlClient client(mount);
  const json large = {{"text", std::string(900'000, 'x') + "\n"}};
  EXPECT_EQ(client.call("echo", large), large);
  EXPECT_EQ(client.call("echo", 7), 7);
}

TEST_F(ControlTest, ErrorsReachTheClient) {
  EXPECT_EQ(error_of("refuse"), ENOSPC);
  EXPECT_EQ(error_of("unheard of"), ENOSYS);
}

TEST_F(ControlTest, ShowsProgressAndCancelsWhenTheClientLeaves) {
  EXPECT_EQ(
      error_of("endless", [](uint64_t done, uint64_t total) { return done != 3 || total != 10; }),
      EINTR);
  EXPECT_EQ(cancelled.get_future().wait_for(20s), std::future_status::ready);
}

TEST_F(ControlTest, ALongCommandDelaysNoOtherAndEndsWithTheServer) {
  auto endless =
      std::async(std::launch::async, [&] { return ControlClient(mount).call("endless", {}); });
  started.get_future().wait();
  EXPECT_EQ(ControlClient(mount).call("echo", 1), 1);
  server.stop();
  EXPECT_EQ(endless.get(), "stopped");
  EXPECT_EQ(error_of("echo"), ENOTCONN);
}

TEST_F(ControlTest, DoesNotTalkToADaemonThatIsNotTheOwners) {
  ++mount.owner;
  EXPECT_EQ(error_of("echo"), ENOTCONN);
}

TEST(MountTable, ReadsEscapesOwnersAndStackedMounts) {
  const std::vector<MountEntry> table = parse_mount_table(
      "20 1 8:1 / /my\\040disk rw shared:1 master:2 - ext4 /dev/sda1 rw\n"
      "nonsense\n"
      "31 20 0:44 / /my\\040disk rw,nosuid - fuse.lfs /a\\134b ro,user_id=1000,group_id=5\n");
  ASSERT_EQ(table.size(), 2);
  EXPECT_FALSE(table[0].is_tracklfs());
  const MountEntry* top = topmost_mount(table, "/my disk");
  ASSERT_EQ(top, &table[1]);
  EXPECT_TRUE(top->is_tracklfs());
  EXPECT_TRUE(top->read_only);
  EXPECT_EQ(top->source, "/a\\b");
  EXPECT_EQ(top->owner, 1000);
  EXPECT_EQ(top->device_number, "0:44");
}

}  // namespace
}  // namespace lfs
