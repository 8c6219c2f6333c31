#include <thread>

#include "raid/array_rig.hpp"
#include "raid/parity_scrub.hpp"

namespace tracklfs::test {
namespace {

class ArrayIo : public ArrayRig {
 protected:
  bool heal(Extent extent) {
    AlignedBuffer buffer(extent.bytes());
    const AlignedBuffer right = pattern(extent);
    const auto is_right = [&](Bytes bytes) { return equal_bytes(bytes, right.bytes()); };
    return array->heal(extent.start, buffer.bytes(), is_right) && is_right(buffer.bytes());
  }
};

TEST_F(ArrayIo, AnyPartReadsBackWithOrWithoutAMember) {
  for (const size_t members : {3, 4, 5, 16}) {
    create(members);
    const Extent written = stripes(members == 16 ? 2 : members + 1);
    fill(written);
    EXPECT_TRUE(is_redundant(written));
    const std::unique_ptr<Array> degraded = assembled(all_but(copies_of(drives), 1), true);
    Random random(members);
    const uint64_t blocks = written.sectors / kSectorsPerBlock;
    for (int trial = 0; trial < 40; ++trial) {
      const uint64_t first = random.below(blocks);
      const uint64_t most = std::min<uint64_t>(blocks - first, trial % 4 == 0 ? 300 : 6);
      const Extent part{written.start + first * kSectorsPerBlock,
                        random.between(1, most) * kSectorsPerBlock};
      ASSERT_TRUE(holds(*array, part));
      ASSERT_TRUE(holds(*degraded, part));
    }
  }
}

TEST_F(ArrayIo, AppendingReadsNothingAndWritesNoSectorTwice) {
  create(5);
  fill({Sector{0}, kSectorsPerBlock});
  std::vector<std::vector<Extent>> writes(drives.size());
  for (size_t member = 0; member < drives.size(); ++member) {
    drives[member]->before_write = [&, member](const IoRequest& request) {
      for (const Extent earlier : writes[member]) {
        EXPECT_FALSE(earlier.overlaps(request.extent()));
      }
      writes[member].push_back(request.extent());
    };
  }
  const uint64_t reads = total(&TestDrive::read_requests);
  const Extent area = stripes(3);
  const uint64_t row = array->map().row_sectors();
  for (Sector next = area.start; next < area.end();) {
    const Extent piece{next, std::min(area.end() - next, 5 * row)};
    fill(piece);
    next = piece.end();
  }
  EXPECT_EQ(total(&TestDrive::read_requests), reads);
  EXPECT_TRUE(is_redundant(area));
}

TEST_F(ArrayIo, AWriteOfPartOfARowIsRefusedUntouched) {
  create(5);
  fill(stripes(2));
  const uint64_t written = total(&TestDrive::written_bytes);
  const Sector start = array->map().start();
  const uint64_t row = array->map().row_sectors();
  for (const Extent extent : {Extent{start, 8}, Extent{start + 8, row}, Extent{start - 8, row + 8},
                              Extent{start, stripes(1).sectors + 8}}) {
    EXPECT_THROW(fill(extent, 1), Error);
  }
  EXPECT_EQ(total(&TestDrive::written_bytes), written);
}

TEST_F(ArrayIo, AStripeIsOneRequestToEachMember) {
  create(5);
  fill(stripes(1));
  const uint64_t reads = total(&TestDrive::read_requests);
  EXPECT_TRUE(holds(*array, stripes(1)));
  EXPECT_EQ(total(&TestDrive::read_requests) - reads, 4U);
}

TEST_F(ArrayIo, ARottenBlockOnAnyMemberIsHealed) {
  create(5);
  fill(stripes(2));
  for (uint64_t index = 0; index < 8; ++index) {
    const Extent block{stripes(1).end() + (index - 4) * kSectorsPerBlock, kSectorsPerBlock};
    const auto [member, sector] = place_of(block.start);
    const uint64_t repaired = array->members()[member].repaired_blocks;
    drives[member]->corrupt(sector);
    ASSERT_FALSE(holds(*array, block));
    EXPECT_TRUE(heal(block));
    EXPECT_EQ(array->members()[member].repaired_blocks, repaired + 1);
  }
  EXPECT_TRUE(is_redundant(stripes(2)));
}

TEST_F(ArrayIo, HealingWritesNothingWhenTwoBlocksOfARowAreRotten) {
  create(4);
  fill(stripes(1));
  const Sector start = array->map().start();
  for (const Sector sector : {start, start + kSectorsPerBlock}) {
    drives[place_of(sector).first]->corrupt(place_of(sector).second);
  }
  const uint64_t written = total(&TestDrive::written_bytes);
  EXPECT_FALSE(heal({start, kSectorsPerBlock}));
  EXPECT_EQ(total(&TestDrive::written_bytes), written);
}

TEST_F(ArrayIo, AReadOnlyArrayReturnsHealedBytesAndWritesNothing) {
  create(3);
  fill(stripes(1));
  const Extent block{array->map().start(), kSectorsPerBlock};
  drives[place_of(block.start).first]->corrupt(place_of(block.start).second);
  std::ranges::for_each(drives, &TestDrive::set_read_only);
  const uint64_t written = total(&TestDrive::written_bytes);
  array = assembled(drives);
  EXPECT_TRUE(heal(block));
  EXPECT_EQ(total(&TestDrive::written_bytes), written);
}

TEST_F(ArrayIo, WithRepairsOffHealingLeavesAnAbsentMemberCurrent) {
  create(4);
  const Extent block{Sector{64}, kSectorsPerBlock};
  fill(block);
  drives[0]->corrupt(array->member_set().front({}) + block.start.value);
  array = assembled(all_but(drives, 3), true);
  array->set_repairing(false);
  EXPECT_TRUE(heal(block));
  EXPECT_FALSE(assembled(drives)->degraded());
}

TEST_F(ArrayIo, BadSectorsOnSeveralMembersAreReadAroundAndRewritten) {
  create(5);
  fill(stripes(1));
  for (uint64_t index = 0; index < 4; ++index) {
    const auto [member, sector] = place_of(array->map().start() + index * 9 * kSectorsPerBlock);
    drives[member]->unreadable.push_back({sector + 3, 8});
    drives[member]->corrupt(sector + 3);
  }
  EXPECT_TRUE(holds(*array, stripes(1)));
  EXPECT_FALSE(array->degraded());
  EXPECT_TRUE(is_redundant(stripes(1)));
  for (const auto& drive : drives) {
    EXPECT_TRUE(drive->unreadable.empty());
  }
}

TEST_F(ArrayIo, AMemberThatDiesIsDroppedWhateverNoticesIt) {
  const std::vector<std::function<void()>> triggers{
      [&] { fill(stripes(2)); },
      [&] { fill({Sector{0}, 8}); },
      [&] { array->flush(); },
      [&] { EXPECT_TRUE(holds(*array, stripes(2))); },
      [&] { array->mirrors()[2]->write_durably(Sector{0}, pattern({{}, 8}).bytes()); },
  };
  for (const auto& trigger : triggers) {
    create(4);
    fill(stripes(2));
    drives[2]->dead = true;
    trigger();
    EXPECT_EQ(array->members()[2].state, MemberState::kFailed);
    fill(stripes(2), 1);
    drives[2]->dead = false;
    EXPECT_HOLDS(refusal_of([&] { assembled(drives); }), "drive2: is stale");
    EXPECT_TRUE(holds(*assembled(drives, true), stripes(2), 1));
  }
  EXPECT_HOLDS(logged, "drive2: dropped from the array");
}

TEST_F(ArrayIo, AReadOnlyArrayStopsAskingADeadMember) {
  create(3);
  fill(stripes(3));
  std::ranges::for_each(drives, &TestDrive::set_read_only);
  array = assembled(drives);
  drives[1]->dead = true;
  EXPECT_TRUE(holds(*array, stripes(3)));
  const uint64_t asked = drives[1]->read_requests;
  EXPECT_TRUE(holds(*array, stripes(3)));
  EXPECT_EQ(drives[1]->read_requests, asked);
  EXPECT_NO_THROW(array->flush());
}

TEST_F(ArrayIo, ASecondFailureFailsRequestsAndLeavesTheMemberUsable) {
  create(4);
  fill(stripes(2));
  drives[0]->dead = true;
  array->flush();
  drives[1]->dead = true;
  EXPECT_THROW(array->flush(), Error);
  EXPECT_THROW(fill({stripes(2).end(), array->map().row_sectors()}), Error);
  EXPECT_THROW(holds(*array, stripes(2)), Error);
  drives[1]->dead = false;
  EXPECT_TRUE(holds(*assembled(all_but(drives, 0), true), stripes(2)));
}

TEST_F(ArrayIo, TwoMembersThatVanishAtOnceAreBothCurrentAfterwards) {
  create(4);
  fill(stripes(1));
  drives[0]->dead = drives[3]->dead = true;
  EXPECT_THROW(array->flush(), Error);
  drives[0]->dead = drives[3]->dead = false;
  EXPECT_TRUE(is_redundant(stripes(1)));
}

TEST_F(ArrayIo, MirrorsThatDifferFailTheReadUntilHealed) {
  create(3);
  const Extent block{Sector{64}, kSectorsPerBlock};
  fill(block);
  for (const size_t member : {0, 2}) {
    drives[member]->corrupt(array->member_set().front({}) + block.start.value);
  }
  EXPECT_THROW(holds(*array, block), Error);
  EXPECT_TRUE(heal(block));
  EXPECT_TRUE(is_redundant(block));
}

TEST_F(ArrayIo, AMirrorsShortWriteIsPaddedForASuccessorWithLargerSectors) {
  create(3);
  drives[1]->dead = true;
  fill(stripes(1));
  const auto successor = std::make_shared<MemoryDevice>(kMemberBytes, kBlockBytes);
  begin_rebuild(*array, successor);
  ASSERT_TRUE(rebuild(*array, {}, {}).complete);

  const Extent commit{Sector{64}, kSectorsPerBlock + 1};
  BlockDevice& mirror = *array->mirrors()[1];
  mirror.write_durably(commit.start, pattern(commit).bytes());
  EXPECT_FALSE(array->degraded());
  AlignedBuffer found(2 * kBlockBytes);
  mirror.read(commit.start, found.bytes());
  EXPECT_TRUE(equal_bytes(found.bytes().first(commit.bytes()), pattern(commit).bytes()));
  EXPECT_THROW(mirror.write(commit.end(), found.bytes()), Error);
}

TEST_F(ArrayIo, ScrubbingRewritesWrongParityOnce) {
  create(5);
  fill(stripes(5));
  const StripeMap& map = array->map();
  const Stripe stripe = map.stripe_at(stripes(2).end());
  const size_t parity = map.parity_member(stripe);
  drives[parity]->corrupt(map.chunk_start(stripe, parity) + 16);
  drives[parity]->unreadable.push_back({map.chunk_start(stripe, parity) + 40, 1});
  for (const uint64_t expected : {2, 0}) {
    const uint64_t written = total(&TestDrive::written_bytes);
    ParityScrub scrub(*array);
    scrub.check(stripes(5));
    scrub.check(stripes(5));
    EXPECT_EQ(scrub.wrong_rows(), expected);
    EXPECT_EQ(total(&TestDrive::written_bytes), written);
    scrub.repair();
    EXPECT_EQ(scrub.wrong_rows(), 0U);
    EXPECT_EQ(scrub.repaired_blocks(), expected);
  }
  EXPECT_TRUE(is_redundant(stripes(5)));
}

TEST_F(ArrayIo, DiscardSparesStripesThatItCoversInPart) {
  create(3);
  fill(stripes(4));
  const Extent first = stripes(1);
  const Extent last{stripes(3).end(), stripes(4).sectors - stripes(3).sectors};
  EXPECT_TRUE(array->discard({first.end() - 8, last.start - first.end() + 16}));
  EXPECT_TRUE(is_redundant(first));
  EXPECT_TRUE(is_redundant(last));
  EXPECT_FALSE(holds(*array, {first.end(), 8}));
}

TEST_F(ArrayIo, ConcurrentWritersSurviveAFailureAndARebuild) {
  create(4);
  const Extent area = stripes(6);
  fill(area);
  std::vector<std::jthread> writers;
  for (uint64_t index = 0; index < 3; ++index) {
    writers.emplace_back([this, own = array->track_at(stripes(2 * index).end()).value()] {
      for (uint64_t version = 20; version-- > 0;) {
        fill(own, version);
        EXPECT_TRUE(holds(*array, own, version));
      }
    });
  }
  drives[1]->dead = true;
  array->flush();
  drives[1] = blank("spare");
  begin_rebuild(*array, drives[1]);
  EXPECT_TRUE(rebuild(*array, {&area, 1}, {}).complete);
  writers.clear();
  EXPECT_TRUE(is_redundant(area));
}

}  // namespace
}  // namespace tracklfs::test
