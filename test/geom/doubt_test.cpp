// A probe is right, or says that it is unsure.
#include <gtest/gtest.h>

#include <filesystem>

#include "cli/scratch_folder.hpp"
#include "device/memory_device.hpp"
#include "geom/fixtures.hpp"
#include "sim/disturbed_drive.hpp"
#include "support/effort.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

// The tracks in `map` that the drive does not have. The last is cut by the partition's end.
uint64_t wrong_tracks(const TrackMap& map, SimDevice& drive, Sector end) {
  uint64_t wrong = 0;
  for (const TrackRun& run : map.runs()) {
    for (uint64_t index = 0; index < run.tracks; ++index) {
      const Extent track = run.track(index);
      const Extent real = drive.track_at(track.start).value();
      wrong += track.start != real.start || track.end() != std::min(real.end(), end) ? 1 : 0;
    }
  }
  return wrong;
}

// Probes a drive, beside a spell of `kind` that begins when the rotation has been found.
struct SpoiltProbe {
  SpoiltProbe(const char* model, Disturbance kind, uint64_t seed, Duration longest_spell) {
    BlankDrive drive(load_model(model), kGiB);
    DisturbedDrive device(drive.device, drive.clock, seed);
    TrackProber prober(device, device);
    Random random(seed);
    device.disturb(kind, Duration(random.below(longest_spell.count())),
                   from_seconds(1.5 * random.fraction()));
    const Extent whole = device.info().whole();
    slice = prober.probe(whole, 1h);
    wrong = wrong_tracks(slice.tracks, drive.device, whole.end());
    mapped = ratio(slice.tracks.known_sectors(), whole.sectors);
  }

  ProbeSlice slice;
  uint64_t wrong = 0;
  double mapped = 0;
};

TEST(ProbeDoubts, ABusySpellCostsTimeOrEndsTheProbeButLeavesNoWrongTracks) {
  for (const Disturbance kind : kAllDisturbances) {
    for (uint64_t seed = 1; seed <= trials(kind == Disturbance::kTicks ? 24 : 4); ++seed) {
      SCOPED_TRACE(fmt::format("disturbance {}, seed {}", static_cast<int>(kind), seed));
      const SpoiltProbe probe(seed % 2 == 0 ? "x300+jitter" : "atlas10k+jitter", kind, seed, 6s);
      EXPECT_EQ(probe.wrong, 0U);
      EXPECT_TRUE(probe.slice.lost || probe.mapped > 0.97) << probe.mapped;
    }
  }
}

TEST(ProbeDoubts, NoiseThatNeverEndsIsReported) {
  const SpoiltProbe probe("atlas10k+jitter", Disturbance::kTicks, 1, 1000h);
  EXPECT_TRUE(probe.slice.lost);
  EXPECT_EQ(probe.wrong, 0U);
}

TEST(ProbeDoubts, ABusyDriveIsNotCalledStill) {
  for (const Disturbance kind : kAllDisturbances) {
    BlankDrive drive(load_model("x300+scaled"), 2 * kGiB);
    DisturbedDrive device(drive.device, drive.clock);
    device.disturb(kind);
    const ProbeResult result = probe_device(device, device, {.budget = 1s});
    EXPECT_TRUE(result.profile.rotating || result.doubt == Doubt::kNoisy) << static_cast<int>(kind);
  }
}

TEST(ProbeDoubts, NoiseDoesNotPassForZeroLatencyAccess) {
  BlankDrive drive(load_model("x300+jitter"), 256 * kMiB);
  DisturbedDrive device(drive.device, drive.clock);
  TrackProber prober(device, device);
  const TrackMap tracks = prober.probe(device.info().whole(), 1h).tracks;
  EXPECT_EQ(prober.measure_zero_latency(tracks), false);
  for (const Disturbance kind : kAllDisturbances) {
    device.disturb(kind);
    EXPECT_NE(prober.measure_zero_latency(tracks), true) << static_cast<int>(kind);
  }
}

TEST(ProbeDoubts, ASleepingDriveIsWokenAndProbed) {
  for (const char* spec : {"x300+park+doze", "x300+park+park_wake_ms=15000"}) {
    BlankDrive drive(load_model(spec), kGiB);
    BlindDevice device(drive);
    drive.clock.sleep_for(1h);
    const ProbeResult result = probe_device(device, drive.clock, whole_probe());
    EXPECT_NEAR(result.profile.rpm(), 7199.6, 2) << spec;
    EXPECT_EQ(accuracy_of(result.profile.tracks, drive.device).share(), 1) << spec;
  }
}

TEST(ProbeDoubts, UnwrittenSectorsProveNothing) {
  BlankDrive drive(load_model("x300+unwritten"), 2 * kGiB);
  BlindDevice device(drive);
  const ProbeResult fresh = probe_device(device, drive.clock);
  EXPECT_FALSE(fresh.profile.rotating);
  EXPECT_EQ(fresh.doubt, Doubt::kBlank);

  const AlignedBuffer piece(4 * kMiB);
  for (uint64_t offset = 0; offset < 1536 * kMiB; offset += piece.size()) {
    drive.device.write_durably(sector_at(offset), piece.bytes());
  }
  const ProbeResult used = probe_device(device, drive.clock, whole_probe());
  EXPECT_TRUE(used.profile.rotating);
  EXPECT_TRUE(used.lost);
  EXPECT_LE(used.profile.probed_to, sector_at(1536 * kMiB));
  EXPECT_GT(used.profile.tracks.track_count(), 100U);
  EXPECT_EQ(accuracy_of(used.profile.tracks, drive.device).invented, 0U);
}

TEST(ProbeDoubts, FlashThatHoldsDataLeavesNone) {
  VirtualClock clock;
  MemoryDevice memory(4 * kMiB);
  AlignedBuffer data(4 * kMiB);
  Random(1).fill(data.bytes());
  memory.write(Sector{0}, data.bytes());
  SimDevice flash(load_model("flash"), memory, clock);
  const ProbeResult result = probe_device(flash, clock);
  EXPECT_FALSE(result.profile.rotating);
  EXPECT_EQ(result.doubt, Doubt::kNone);
}

TEST(ProbeDoubts, NoDiagnosticCommandGoesThroughUsb) {
  namespace fs = std::filesystem;
  const ScratchFolder sysfs;
  // The folders that Linux makes for a disk whose adapter is on `bus`.
  const auto disk_on = [&](const std::string& bus) {
    const fs::path adapter = sysfs / ("devices/" + bus + "-adapter");
    const fs::path unit = adapter / "host0/target0:0:0/0:0:0:0";
    fs::create_directories(unit / "block/sda/sda1");
    fs::create_directories(unit / "scsi_disk");
    fs::create_directory_symlink("../../bus/" + bus, adapter / "subsystem");
    fs::create_directory_symlink("../..", unit / "block/sda/device");
    fs::create_directory_symlink(unit / "block/sda/sda1", sysfs / bus);
    return fs::path(sysfs / bus) / "..";
  };
  EXPECT_TRUE(takes_diagnostics(disk_on("pci")));
  EXPECT_FALSE(takes_diagnostics(disk_on("usb")));
  EXPECT_FALSE(takes_diagnostics(sysfs / "devices"));
}

}  // namespace
}  // namespace tracklfs::test
