// A mirror as a device: its copies, its reads, and which drives may be put together.
#include "check/scrub.hpp"
#include "raid/mirror_rig.hpp"
#include "raid/parity_scrub.hpp"

namespace tracklfs::test {
namespace {

class MirrorDevice : public MirrorRig {
 protected:
  // One opening of these members alone, which writes.
  void write_on(const TestDrives& named, uint64_t version) {
    array = assembled(named, true);
    fill(stripes(1), version);
  }
};

TEST_F(MirrorDevice, EachMemberHoldsEverythingOnItsOwnTracks) {
  for (const size_t members : {2, 3}) {
    create_mirror(members);
    fill(stripes(6));
    for (size_t member = 0; member < members; ++member) {
      EXPECT_TRUE(holds(*assembled(copies_of({drives[member]}), true), stripes(6)));
      const uint64_t track = 256 + 67 * member;
      for (Sector next = stripes(6).start; next < stripes(6).end();) {
        const Extent stripe = array->track_at(next).value();
        EXPECT_EQ(place_on(member, stripe.start).value / track,
                  place_on(member, stripe.end() - 1).value / track);
        next = stripe.end();
      }
    }
  }
}

TEST_F(MirrorDevice, TheNumberOfMembersIsCheckedAndAnAbsentOneNeedsDegraded) {
  for (const size_t count : {1, 4}) {
    const std::vector<NewMember> members(count, {blank("drive")});
    EXPECT_HOLDS(refusal_of([&] {
                   plan_array(members, {.mirrored_bytes = kMirroredBytes, .level = Level::kMirror});
                 }),
                 "2 or 3 members");
  }
  create_mirror(3);
  EXPECT_HOLDS(refusal_of([&] { assembled({drives[1]}); }), "-o degraded");
}

TEST_F(MirrorDevice, MembersAreDroppedDownToTheLast) {
  create_mirror(3);
  drives[0]->dead = drives[2]->dead = true;
  fill(stripes(2), 1);
  EXPECT_TRUE(holds(*array, stripes(2), 1));
  EXPECT_HOLDS(logged, "drive2: dropped from the mirror");
  drives[1]->dead = true;
  EXPECT_HOLDS(refusal_of([&] { fill(stripes(1), 2); }), "cannot write");
  for (const auto& drive : drives) {
    drive->dead = false;
  }
  EXPECT_TRUE(holds(*assembled(drives), stripes(2), 1));
}

TEST_F(MirrorDevice, AReadIsPiecedTogetherFromMembersWithBadSectorsAndMendsThem) {
  create_mirror(2);
  fill(stripes(2));
  const Sector start = stripes(2).start;
  drives[0]->unreadable = {{place_on(0, start), 1}, {place_on(0, start + 40), 1}};
  drives[1]->unreadable = {{place_on(1, start + 8), 1}};
  EXPECT_TRUE(holds(*array, stripes(2)));
  EXPECT_EQ(array->members()[0].repaired_blocks, 2U);
  EXPECT_EQ(array->members()[1].repaired_blocks, 1U);
  EXPECT_TRUE(is_redundant(stripes(2)));

  for (const size_t member : {0, 1}) {
    drives[member]->unreadable = {{place_on(member, start), 1}};
  }
  EXPECT_HOLDS(refusal_of([&] { holds(*array, stripes(1)); }), "cannot read");
}

TEST_F(MirrorDevice, HealingTrustsTheChecksumAndNotTheMajority) {
  create_mirror(3);
  fill(stripes(1));
  const Extent block{stripes(1).start + 16, kSectorsPerBlock};
  drives[0]->corrupt(place_on(0, block.start));
  drives[1]->corrupt(place_on(1, block.start));
  AlignedBuffer buffer(kBlockBytes);
  EXPECT_FALSE(array->heal(block.start, buffer.bytes(), [](Bytes) { return false; }));
  EXPECT_TRUE(array->heal(block.start, buffer.bytes(),
                          [&](Bytes bytes) { return equal_bytes(bytes, pattern(block).bytes()); }));
  EXPECT_TRUE(Copies(array->member_set(), stripes(1)).agree());
  EXPECT_TRUE(holds(*array, block));
  EXPECT_EQ(array->members()[2].repaired_blocks, 0U);
}

TEST_F(MirrorDevice, HalvesThatWereWrittenApartAreRefusedWhateverTheirEpochs) {
  for (const uint64_t more_mounts : {0, 1, 5}) {
    for (const bool dropped_while_open : {false, true}) {
      create_mirror(2);
      drives[1]->dead = dropped_while_open;
      dropped_while_open ? fill(stripes(1), 1) : write_on({drives[0]}, 1);
      drives[1]->dead = false;
      for (uint64_t mount = 0; mount <= more_mounts; ++mount) {
        write_on({drives[1]}, 2);
      }
      const uint64_t written = total(&TestDrive::written_bytes);
      for (const bool degraded : {false, true}) {
        const std::string refusal = refusal_of([&] { assembled(drives, degraded); });
        EXPECT_HOLDS(refusal, "drive0 and drive1 were each written without the other");
        EXPECT_HOLDS(refusal, "lfsctl rebuild drive0 --onto drive1 --force");
      }
      EXPECT_EQ(total(&TestDrive::written_bytes), written);
      EXPECT_TRUE(holds(*assembled({drives[0]}, true), stripes(1), 1));
    }
  }
}

// A cut while the labels are written leaves the members at different epochs to begin with.
TEST_F(MirrorDevice, WritingApartIsNoticedAfterACutAtAnyLabel) {
  create_mirror(2);
  std::vector<TestDrives> states;
  for (const auto& drive : drives) {
    drive->before_write = [&](const IoRequest&) { states.push_back(copies_of(drives)); };
  }
  fill(stripes(1));
  ASSERT_GT(states.size(), 8U);
  for (const TestDrives& state : states) {
    EXPECT_FALSE(assembled(state)->degraded());
    write_on({state[0]}, 1);
    EXPECT_TRUE(assembled(state)->member_set().returning(1));
    write_on({state[1]}, 2);
    EXPECT_HOLDS(refusal_of([&] { assembled(state); }), "each written without the other");
  }
}

TEST_F(MirrorDevice, MembersThatLeftOneAfterAnotherWereNotWrittenApart) {
  create_mirror(3);
  write_on({drives[0], drives[1]}, 1);
  write_on({drives[1]}, 2);
  array = assembled(drives);
  EXPECT_TRUE(holds(*array, stripes(1), 2));
  EXPECT_TRUE(array->member_set().returning(0) && array->member_set().returning(2));
  EXPECT_HOLDS(degradation_of(*array).value(), "drive0, is out of date");
}

TEST_F(MirrorDevice, NoBadLabelSlotMakesADroppedMemberCurrentAgain) {
  for (const uint64_t epoch : {0, 1}) {
    create_mirror(2);
    fill(stripes(1));
    drives[1]->dead = true;
    fill(stripes(1), 1);
    drives[1]->dead = false;
    drives[0]->corrupt(label_slot(epoch));
    drives[0]->unreadable = {{drives[0]->info().whole().end() - 16, 16}};
    EXPECT_EQ(assembled(drives)->member_set().lacking(), 1U);
  }
}

class MirrorScrub : public MirrorRig {
 protected:
  // Every tenth block of the member's segments, beginning with block `first`.
  void rot(size_t member, uint64_t first) {
    const Extent area = stripes(20);
    for (uint64_t block = first; block < area.sectors / kSectorsPerBlock; block += 10) {
      const Sector place = place_on(member, area.start + block * kSectorsPerBlock);
      if (block % 20 == first) {
        drives[member]->memory.poke(byte_offset(place), text_bytes("rotten"));
      } else {
        drives[member]->unreadable.push_back({place, 1});
      }
    }
  }

  // The blocks that were repaired, and those that still need it.
  std::pair<uint64_t, uint64_t> scrub() {
    ParityScrub copies(*array);
    EXPECT_EQ(scrub_volume(*volume, {}, copies.checker()).text(), "");
    copies.repair();
    return {copies.repaired_blocks(), copies.wrong_rows()};
  }
};

TEST_F(MirrorScrub, EveryCopyIsVerifiedAndRepaired) {
  for (const size_t members : {2, 3}) {
    format_mirror(members);
    put_file("large", 1'500'000);
    put_file("small", 9000);
    volume->close();
    for (size_t member = 0; member < members; ++member) {
      rot(member, 3 * member);
    }
    const uint64_t written = total(&TestDrive::written_bytes);
    mount(drives, true);
    EXPECT_GE(scrub().second, 36 * members);
    EXPECT_EQ(total(&TestDrive::written_bytes), written);

    mount(drives);
    EXPECT_GE(scrub().first, 30 * members);
    EXPECT_EQ(scrub(), std::pair(uint64_t{0}, uint64_t{0}));
    EXPECT_TRUE(is_whole_on_each());
  }
}

TEST_F(MirrorScrub, ABlockThatIsLostDoesNotKeepItsNeighboursFromBeingRepaired) {
  format_mirror(2);
  put_file("large", 1'500'000);
  volume->checkpoint(CheckpointReason::kRequest);
  const Sector lost = stripes(6).end() + 3 * kSectorsPerBlock;
  for (const size_t member : {0, 1}) {
    drives[member]->corrupt(place_on(member, lost));
    drives[member]->corrupt(place_on(member, lost + (member + 1) * kSectorsPerBlock));
  }
  ParityScrub copies(*array);
  EXPECT_HOLDS(scrub_volume(*volume, {}, copies.checker()).text(), "damaged blocks: 1,");
  EXPECT_EQ(copies.repaired_blocks(), 2U);
}

class MirrorReads : public testing::Test {
 protected:
  size_t read(uint64_t mib, bool finish = true, uint64_t bytes = kMiB) {
    const ReadBalancer::Choice choice = balancer_.choose(
        {sector_at(mib * kMiB), bytes / kSectorBytes}, std::array<size_t, 2>{0, 1});
    if (finish) {
      balancer_.finished(choice);
    }
    return choice.member;
  }

 private:
  ReadBalancer balancer_;
};

TEST_F(MirrorReads, ABusyArmIsAvoidedAndOfIdleOnesTheNearerIsTaken) {
  const size_t outer = read(100, false, kBlockBytes);
  EXPECT_NE(read(120, true, kBlockBytes), outer);
  const size_t inner = read(9000, true, kBlockBytes);
  EXPECT_NE(inner, outer);
  // Nobody waits for that first read, so in time it is forgotten.
  for (uint64_t more = 1; more <= 40; ++more) {
    EXPECT_EQ(read(9000 + 50 * more, true, kBlockBytes), inner);
  }
  EXPECT_EQ(read(500, true, kBlockBytes), outer);
}

TEST_F(MirrorReads, TwoStreamsGetAnArmEachAndKeepIt) {
  for (uint64_t mib = 0; mib < 5; ++mib) {
    read(5000 + mib);  // one that ends must not keep its arm
  }
  for (uint64_t mib = 0; mib < 2; ++mib) {
    read(1000 + mib);
    read(1100 + mib);
  }
  const size_t first = read(1002);
  for (uint64_t mib = 2; mib < 50; ++mib) {
    EXPECT_NE(read(1100 + mib), first);
    EXPECT_EQ(read(1001 + mib), first);
  }
}

}  // namespace
}  // namespace tracklfs::test
