#include "raid/array_rig.hpp"

namespace tracklfs::test {
namespace {

class Assembly : public ArrayRig {
 protected:
  void SetUp() override {
    create(5);
    fill(stripes(5));
  }

  // The refusal of `named`, which must leave every drive as it was.
  std::string refusal_for(const TestDrives& named, bool degraded = false) {
    const uint64_t written = total(&TestDrive::written_bytes);
    std::string message = refusal_of([&] { assembled(named, degraded); });
    EXPECT_EQ(total(&TestDrive::written_bytes), written);
    return message;
  }

  TestDrives with(size_t member, std::shared_ptr<TestDrive> drive) const {
    TestDrives named = drives;
    named[member] = std::move(drive);
    return named;
  }
};

TEST_F(Assembly, MembersComeInAnyOrder) {
  std::ranges::reverse(drives);
  std::swap(drives[1], drives[2]);
  EXPECT_TRUE(holds(*assembled(drives), stripes(5)));
}

TEST_F(Assembly, OneMissingNeedsDegradedAndTwoAreRefused) {
  const std::string one = refusal_for(all_but(drives, 3));
  EXPECT_HOLDS(one, "member 4 of 5 is missing");
  EXPECT_HOLDS(one, "-o degraded");
  const std::string two = refusal_for(all_but(all_but(drives, 3), 0), true);
  EXPECT_HOLDS(two, "member 1 of 5 is missing; member 4 of 5 is missing");
}

TEST_F(Assembly, AMemberStaysCurrentUntilTheArrayIsWrittenWithoutIt) {
  array = assembled(all_but(drives, 2), true);
  EXPECT_TRUE(holds(*array, stripes(5)));
  EXPECT_FALSE(assembled(drives)->degraded());
  fill(stripes(1), 1);
  EXPECT_HOLDS(refusal_for(drives), "drive2: is stale");
  EXPECT_HOLDS(refusal_for(all_but(drives, 0), true), "drive2: is stale");
  EXPECT_TRUE(holds(*assembled(drives, true), stripes(1), 1));
}

TEST_F(Assembly, ACopyFromBeforeTheLastMountIsStale) {
  const auto backup = std::make_shared<TestDrive>("backup", *drives[1]);
  array = assembled(drives);
  fill(stripes(1), 1);
  EXPECT_HOLDS(refusal_for(with(1, backup)), "backup: is stale");
}

TEST_F(Assembly, ForeignBlankAndShrunkDrivesAreNamedAndLeftAlone) {
  const TestDrives ours = drives;
  create(5, 2);
  const auto foreign = std::make_shared<TestDrive>("odd", *drives[0]);
  drives = ours;
  const auto shrunk = blank("odd", kMemberBytes / 2);
  std::vector<std::byte> front(kMiB);
  drives[0]->memory.peek(0, front);
  shrunk->memory.poke(0, front);
  const std::vector<std::pair<std::shared_ptr<TestDrive>, std::string>> cases{
      {foreign, "odd: is foreign"},
      {blank("odd"), "odd: is not a member"},
      {blank("odd", 512), "odd: is not a member"},
      {shrunk, "odd: is too small"}};
  for (const auto& [odd, complaint] : cases) {
    EXPECT_HOLDS(refusal_for(with(0, odd)), complaint);
    TestDrives named = copies_of(drives);
    named[0] = odd;
    array = assembled(named, true);
    EXPECT_TRUE(holds(*array, stripes(5)));
    fill(stripes(1), 1);
    EXPECT_EQ(odd->written_bytes, 0U);
    EXPECT_HOLDS(logged, complaint);
  }
}

TEST_F(Assembly, DuplicatesAreRefusedEvenWhenDegraded) {
  const auto clone = std::make_shared<TestDrive>("clone", *drives[1]);
  EXPECT_HOLDS(refusal_for(with(4, clone), true), "drive1 and clone are duplicates");
}

TEST_F(Assembly, ADamagedLabelSlotOrStripeMapCostsNothing) {
  drives[0]->corrupt(label_slot(0));
  drives[1]->corrupt(label_slot(1));
  for (const size_t member : {0, 1, 2, 3}) {
    drives[member]->memory.poke(byte_offset(kStripeMapStart), text_bytes("rotten"));
  }
  EXPECT_FALSE(assembled(drives)->degraded());
  EXPECT_TRUE(is_redundant(stripes(5)));
}

TEST_F(Assembly, TheNumberAndSizeOfNewMembersAreChecked) {
  const auto refusal_to_plan = [](size_t count, uint64_t last_bytes) {
    std::vector<NewMember> members(count - 1, {blank("large")});
    members.push_back({blank("last", last_bytes)});
    return refusal_of([&] { plan_array(members, {.mirrored_bytes = kMirroredBytes}); });
  };
  EXPECT_HOLDS(refusal_to_plan(2, kMemberBytes), "3 to 16 members");
  EXPECT_HOLDS(refusal_to_plan(17, kMemberBytes), "3 to 16 members");
  EXPECT_HOLDS(refusal_to_plan(3, 6 * kMiB), "last: is too small");
}

}  // namespace
}  // namespace tracklfs::test
