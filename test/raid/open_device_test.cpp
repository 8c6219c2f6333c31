// Members are only ever looked for among the devices that these tests make.
#include "open/open_device.hpp"

#include <filesystem>

#include "cli/scratch_folder.hpp"
#include "device/image.hpp"
#include "device/loop_device.hpp"
#include "raid/array_rig.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {
namespace {

class FindingMembers : public ArrayRig {
 protected:
  static constexpr std::string_view kUuid = "UUID=07000000-0000-0000-0000-000000000000";

  Words make_array(const std::string& name, uint8_t uuid_start) {
    Words paths;
    std::vector<NewMember> members;
    for (int member = 0; member < 3; ++member) {
      paths.push_back(scratch / fmt::format("{}{}", name, member));
      create_image(paths.back(), kMemberBytes);
      members.push_back({open_file_device(paths.back())});
    }
    create_array(plan_array(members, {.uuid = {uuid_start}, .mirrored_bytes = kMirroredBytes}));
    return paths;
  }

  ScratchFolder scratch;
};

TEST_F(FindingMembers, AListIsCheckedBeforeAnythingIsOpened) {
  const std::string image = scratch / "with,comma";
  create_image(image, kMiB);
  EXPECT_EQ(listed_drives(image), Words{image});
  EXPECT_EQ(listed_drives("a,sim:x300:b,c"), (Words{"a", "sim:x300:b", "c"}));
  EXPECT_HOLDS(refusal_of([] { listed_drives("a,b,"); }), "stray comma");
  EXPECT_HOLDS(refusal_of([] { listed_drives("a,b,sim:x300:./a"); }), "duplicates");
}

TEST_F(FindingMembers, AnAbsentImageIsNamedAndABusyOneIsNotTakenForDead) {
  const Words paths = make_array("ours", 7);
  const auto open = [&](const std::string& last, bool degraded) {
    return open_device(fmt::format("{},{},{}", paths[0], paths[1], last), system_clock(),
                       {.timeout = {}}, degraded);
  };
  EXPECT_HOLDS(refusal_of([&] { open(scratch / "gone", false); }), scratch / "gone");
  EXPECT_TRUE(as_array(*open(scratch / "gone", true))->degraded());
  const auto holder = open_file_device(paths[2]);
  EXPECT_HOLDS(refusal_of([&] { open(paths[2], true); }), paths[2]);
}

TEST_F(FindingMembers, TheUuidFindsItsOwnArrayAndNoTwin) {
  const Words ours = make_array("ours", 7);
  Words all = make_array("other", 8);
  all.insert(all.end(), ours.begin(), ours.end());
  all.push_back(scratch / "absent");
  EXPECT_EQ(resolve_drives(kUuid, all), ours);
  EXPECT_EQ(resolve_drives("uuid=07000000-0000-0000-0000-000000000000", all), ours);
  EXPECT_HOLDS(refusal_of([&] { resolve_drives(kUuid, {all[0]}); }), "no block device");
  EXPECT_HOLDS(refusal_of([&] { resolve_drives("UUID=7", all); }), "not a UUID");
  all.push_back(make_array("twin", 7)[0]);
  EXPECT_HOLDS(refusal_of([&] { resolve_drives(kUuid, all); }), "two arrays");
}

TEST_F(FindingMembers, OneBlockDeviceFindsTheRestButNotADriveThatWasReplaced) {
  REQUIRE(loop_access());
  Words paths = make_array("ours", 7);
  paths.push_back(scratch / "spare");
  create_image(paths[3], kMemberBytes);
  {
    const auto device = open_device(paths[1] + "," + paths[2], system_clock(), {}, true);
    begin_rebuild(*as_array(*device), open_file_device(paths[3]));
  }
  std::deque<LoopDevice> loops;
  Words names;
  for (const std::string& path : paths) {
    names.push_back(loops.emplace_back(path).path());
  }
  EXPECT_EQ(resolve_drives(names[2], names), (Words{names[2], names[1], names[3]}));
  // udev's links may lead to it.
  EXPECT_EQ(resolve_drives(names[0], names), (Words{names[1], names[2], names[3]}));
}

TEST_F(FindingMembers, ADriveCanBeNamedToAProcessThatRunsElsewhere) {
  const std::string here = std::filesystem::current_path();
  EXPECT_EQ(absolute_drive("/dev/sdb"), "/dev/sdb");
  EXPECT_EQ(absolute_drive("sim:X300+scaled:a"), "sim:X300+scaled:" + here + "/a");
  EXPECT_EQ(absolute_drive("sim:my.model:/a"), "sim:" + here + "/my.model:/a");
}

TEST_F(FindingMembers, EmptyDevicesAndPartsOfOthersAreNotSearched) {
  for (const std::string name : {"sda", "sdb", "sr0", "cciss!c0d0"}) {
    std::filesystem::create_directories(scratch / (name + "/holders"));
    write_whole_file(scratch / (name + "/size"), name == "sr0" ? "0\n" : "1000\n");
  }
  write_whole_file(scratch / "sdb/holders/dm-0", "");
  EXPECT_EQ(block_devices_in(scratch / "."), (Words{"/dev/cciss/c0d0", "/dev/sda"}));
}

}  // namespace
}  // namespace tracklfs::test
