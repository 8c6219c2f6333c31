#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include <filesystem>
#include <future>

#include "cli/scratch_folder.hpp"
#include "control/socket/client.hpp"
#include "control/socket/server.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {
namespace {

using nlohmann::json;
using namespace std::chrono_literals;

class ControlTest : public testing::Test {
 protected:
  ControlCommands make_commands() {
    return {{"echo", [](const json& arguments, const Progress&) { return arguments; }},
            {"read",
             [](const json& arguments, const Progress&) -> json {
               return read_whole_file(attached_path(arguments, "name", arguments.at("to_write")));
             }},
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

TEST_F(ControlTest, ACommandReachesOnlyTheFilesThatItsCallerOpened) {
  const ScratchFolder scratch;
  write_whole_file(scratch / "file", "contents");
  const auto read = [&](std::optional<int> flags, const json& arguments) -> json {
    OpenFiles files;
    if (flags) {
      files["name"] = FileDescriptor::open(scratch / "file", *flags);
    }
    try {
      return ControlClient(mount).call("read", arguments, {}, files);
    } catch (const Error& error) {
      return error.code();
    }
  };
  EXPECT_EQ(read(O_RDWR, {{"to_write", true}}), "contents");
  EXPECT_EQ(read(O_RDONLY, {{"to_write", false}}), "contents");
  EXPECT_EQ(read(O_RDONLY, {{"to_write", true}}), EACCES);
  EXPECT_EQ(read(O_WRONLY, {{"to_write", false}}), EACCES);
  EXPECT_EQ(read(O_PATH, {{"to_write", false}}), EACCES);
  const FileDescriptor daemons_own = FileDescriptor::open(scratch / "file", O_RDWR);
  EXPECT_EQ(read({}, {{"to_write", false}, {"descriptors", {{"name", daemons_own.get()}}}}),
            EACCES);
}

TEST(ControlAddress, IsTheOwnersAloneAndLeavesNothingBehind) {
  namespace fs = std::filesystem;
  const MountEntry mount{.device_number = fmt::format("other:{}", getpid()), .owner = geteuid()};
  const ControlCommands none;
  std::optional<ControlServer> first(std::in_place, mount, none);
  const std::vector<std::string> paths = ControlAddress::candidates(mount);
  ASSERT_EQ(paths.size(), 1);
  EXPECT_EQ(fs::status(paths[0]).permissions(), fs::perms{0600});

  // A later mount may get the number while the first daemon is still closing, or has been killed.
  std::optional<ControlServer> second(std::in_place, mount, none);
  EXPECT_FALSE(fs::exists(fs::path(paths[0]).parent_path()));
  first.reset();
  EXPECT_NO_THROW(ControlSocket::connect(mount));
  second.reset();
  EXPECT_TRUE(ControlAddress::candidates(mount).empty());
}

TEST(ControlAddress, TheFirstReleasesIsStillReachedButIsSentNoFiles) {
  const MountEntry mount{.device_number = fmt::format("old:{}", getpid()), .owner = geteuid()};
  const std::string name = fmt::format("tracklfs/{}/0123456789abcdef", mount.device_number);
  sockaddr_un address{.sun_family = AF_UNIX};
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 +
                                           name.copy(address.sun_path + 1, name.size()));
  const FileDescriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  ASSERT_EQ(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), size), 0);
  ASSERT_EQ(listen(listener.get(), 1), 0);

  OpenFiles files;
  files["name"] = FileDescriptor::open("/dev/null", O_RDWR);
  const json sent = {{"command", "rebuild"}};
  ASSERT_TRUE(ControlSocket::connect(mount).send(sent, files));
  ControlSocket daemon(FileDescriptor(accept(listener.get(), nullptr, nullptr)));
  json received;
  ASSERT_TRUE(daemon.receive(received));
  EXPECT_EQ(received, sent);
  EXPECT_TRUE(daemon.take_files().empty());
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
}  // namespace tracklfs::test
