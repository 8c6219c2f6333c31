#include <gtest/gtest.h>

#include <algorithm>

#include "geom/fixtures.hpp"
#include "sim/drive_data.hpp"

namespace tracklfs::test {
namespace {

struct ScsiQuirks {
  uint64_t refuses_after = UINT64_MAX;  // translations
  bool one_track = false;               // answers, but names the same track for every sector
  bool omits_spares = false;            // gives no address for a remapped sector, as HGST's do
};

// Answers the Translate Address page byte by byte, as SBC lays it out, and nothing else.
class EmulatedTarget final : public ScsiTarget {
 public:
  EmulatedTarget(const DriveModel& model, ScsiQuirks quirks, uint64_t& translations)
      : layout_(model),
        sectors_per_block_(model.logical_sector_bytes / kSectorBytes),
        quirks_(quirks),
        translations_(translations) {}

  bool send(Bytes command, Bytes data) override {
    EXPECT_EQ(octets(command), (Octets{0x1D, 0x10, 0x00, 0x00, 0x0E, 0x00}));
    const Octets page = octets(data);
    EXPECT_EQ(page.size(), 14);
    EXPECT_EQ(number(page, 0, 4), 0x4000'000A);
    EXPECT_TRUE(page[4] == 3 || (page[4] == 0 && number(page, 10, 4) == 0));
    EXPECT_EQ(page[5], 5);
    const Sector sector{number(page, 6, page[4] == 3 ? 8 : 4) * sectors_per_block_};
    EXPECT_LT(sector.value, layout_.sectors());
    reply_.clear();
    if (++translations_ <= quirks_.refuses_after) {
      prepare_reply(page[4], quirks_.one_track ? Sector{0} : sector);
    }
    return !reply_.empty();
  }

  bool receive(Bytes command, MutableBytes data) override {
    const Octets block = octets(command);
    EXPECT_EQ(block.size(), 6);
    EXPECT_EQ(number(block, 0, 3), 0x1C'01'40);
    EXPECT_EQ(number(block, 3, 3), data.size() << 8);
    EXPECT_FALSE(reply_.empty()) << "nothing was asked";
    copy_bytes(data, std::as_bytes(std::span(reply_)));
    return true;
  }

 private:
  using Octets = std::vector<uint8_t>;

  static Octets octets(Bytes bytes) {
    Octets result(bytes.size());
    std::ranges::transform(bytes, result.begin(), std::to_integer<uint8_t>);
    return result;
  }

  static uint64_t number(const Octets& bytes, size_t offset, size_t length) {
    uint64_t value = 0;
    for (size_t index = offset; index < offset + length; ++index) {
      value = value << 8 | bytes.at(index);
    }
    return value;
  }

  void append(uint64_t value, int length) {
    while (length-- > 0) {
      reply_.push_back(static_cast<uint8_t>(value >> (8 * length)));
    }
  }

  void prepare_reply(uint8_t supplied_format, Sector sector) {
    const PhysicalTrack track = layout_.first_piece({sector, 1}).first;
    const bool moved = track.extent != layout_.track_at(sector).extent;
    if (moved && quirks_.omits_spares) {
      reply_ = {0x40, 0x00, 0x00, 0x02, supplied_format, 0x85};
      return;
    }
    reply_ = {0x40, 0x00, 0x00, 0x0A, supplied_format, moved ? uint8_t{0x45} : uint8_t{0x05}};
    append(track.cylinder, 3);
    append(track.head, 1);
    append((sector - track.extent.start) / sectors_per_block_, 4);
  }

  Layout layout_;
  uint64_t sectors_per_block_;
  ScsiQuirks quirks_;
  uint64_t& translations_;
  Octets reply_;
};

struct ScsiOutcome {
  ProbeMethod method = ProbeMethod::kNone;
  Accuracy accuracy;
  double translations_per_track = 0;
  uint64_t reads = 0;
};

ScsiOutcome probe_by_scsi(const DriveModel& model, ScsiQuirks quirks = {},
                          std::optional<uint64_t> bytes = {}, Sector partition = {}) {
  BlankDrive drive(model, bytes.value_or(Layout(model).sectors() * kSectorBytes));
  BlindDevice device(drive);
  device.become_partition(partition);
  uint64_t translations = 0;
  TrackProber prober(device, drive.clock,
                     std::make_unique<EmulatedTarget>(model, quirks, translations));
  const ProbeSlice slice = prober.probe(device.info().whole(), Duration::max());
  const Accuracy accuracy = accuracy_of(slice.tracks, drive.device, partition);
  return {prober.method(), accuracy, ratio(translations, accuracy.real),
          drive.device.counters().reads};
}

void expect_exact_translation(const ScsiOutcome& outcome) {
  fmt::print("{:.3f} translations a track\n", outcome.translations_per_track);
  EXPECT_EQ(outcome.method, ProbeMethod::kScsi);
  EXPECT_EQ(outcome.accuracy.found, outcome.accuracy.real);
  EXPECT_EQ(outcome.accuracy.invented, 0);
  EXPECT_LE(outcome.translations_per_track, 2);
  EXPECT_EQ(outcome.reads, 0);
}

TEST(ScsiProbe, FindsEveryTrackWithAtMostTwoTranslationsEach) {
  for (const char* name : {"atlas10k", "atlas10k2", "cheetah15k5"}) {
    SCOPED_TRACE(name);
    expect_exact_translation(probe_by_scsi(load_model(name)));
  }
}

TEST(ScsiProbe, FindsTheRealCheetahsTracks) {
  if (!has_drive_data()) {
    GTEST_SKIP() << kNoDriveData;
  }
  expect_exact_translation(probe_by_scsi(measured_cheetah("")));
}

TEST(ScsiProbe, CountsInTheDrivesBlocksAndFromItsStart) {
  expect_exact_translation(probe_by_scsi(load_model("x300+4kn"), {}, 16 * kGiB, sector_at(kMiB)));
}

TEST(ScsiProbe, UsesLongAddressesBeyondTwoTebibytes) {
  const Sector partition = sector_at(2 * kTiB - 8 * kGiB);
  expect_exact_translation(probe_by_scsi(load_model("x300"), {}, 2 * kTiB + 8 * kGiB, partition));
}

TEST(ScsiProbe, IsNotMisledByRemappedSectors) {
  for (const bool omits_spares : {false, true}) {
    const ScsiOutcome outcome =
        probe_by_scsi(load_model("atlas10k+remapped_defects=5000"), {.omits_spares = omits_spares});
    EXPECT_EQ(outcome.method, ProbeMethod::kScsi);
    EXPECT_GE(outcome.accuracy.share(), 0.999);
  }
}

TEST(ScsiProbe, FallsBackToTimingWhenTheDriveRefusesStopsOrTalksNonsense) {
  for (const ScsiQuirks quirks : {ScsiQuirks{.refuses_after = 0}, ScsiQuirks{.refuses_after = 60},
                                  ScsiQuirks{.one_track = true}}) {
    const ScsiOutcome outcome = probe_by_scsi(load_model("cheetah15k5+jitter"), quirks, kGiB);
    EXPECT_EQ(outcome.method, ProbeMethod::kTiming);
    EXPECT_EQ(outcome.accuracy.found, outcome.accuracy.real);
    EXPECT_EQ(outcome.accuracy.invented, 0);
  }
}

TEST(ScsiProbe, SendsNothingToWhatIsNoScsiDisk) {
  EXPECT_EQ(open_scsi_target("CMakeLists.txt"), nullptr);
  EXPECT_EQ(open_scsi_target("sim:x300:disk.img"), nullptr);
}

}  // namespace
}  // namespace tracklfs::test
