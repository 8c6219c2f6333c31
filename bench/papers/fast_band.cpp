// Deng, "Exploiting the Performance Gains of Modern Disk Drives by Enhancing Data Locality",
// section 6. The paper replays a trace; these reads are drawn at random, with that trace's skew.
#include <sys/stat.h>

#include "base/random.hpp"
#include "lfs/volume.hpp"
#include "papers/experiments.hpp"
#include "papers/testbed.hpp"

namespace tracklfs::papers {
namespace {

constexpr uint64_t kBandReadBytes = 8 * kKiB;
constexpr uint64_t kHotPieceBytes = 32 * kKiB;  // every tenth piece of the data is hot
constexpr double kHotShareOfReads = 0.87;
constexpr double kBandUtilisation = 0.8;
constexpr uint64_t kBurstReadsPerHotPiece = 2;
constexpr size_t kBursts = 10;
constexpr double kTraceShareOfWrites = 0.35;  // as in the trace of section 6.1

// A burst of reads, and the pause after it.
struct Burst {
  double seek_ms = 0;  // for each read
  double access_ms = 0;
  uint64_t moved_bytes = 0;
};

class BandReader {
 public:
  BandReader(uint64_t disk_bytes, bool fast_band)
      : testbed_({.model = "atlas10k+scaled",
                  .size_bytes = disk_bytes,
                  .cache_bytes = 32 * kMiB,
                  .cleaner = {.fast_band = fast_band}}),
        file_(testbed_.create(lfs::kRootInode, "data", S_IFREG)),
        hot_pieces_(testbed_.fill(file_, kBandUtilisation) / kHotPieceBytes / 10) {
    testbed_.remount();
  }

  uint64_t hot_bytes() const { return hot_pieces_ * kHotPieceBytes; }

  // At a `hot_share` of a tenth, the reads are uniform.
  std::vector<Burst> read_in_bursts(double hot_share, size_t count, double write_share = 0) {
    std::vector<Burst> bursts(count);
    for (Burst& burst : bursts) {
      burst = read_burst(hot_share, write_share);
    }
    return bursts;
  }

  // Moving leaves blocks in the cache, whose hits are not the band's gain.
  // The first of these two bursts also reads the file's index.
  std::vector<Burst> read_after_remount() {
    testbed_.remount();
    return read_in_bursts(kHotShareOfReads, 2);
  }

  double scan_megabytes_per_second() {
    testbed_.remount();
    const TimePoint began = testbed_.now();
    testbed_.read(file_, 0, 10 * hot_bytes());
    return ratio(10 * hot_bytes(), to_seconds(testbed_.now() - began)) / 1e6;
  }

 private:
  Burst read_burst(double hot_share, double write_share) {
    const uint64_t reads = kBurstReadsPerHotPiece * hot_pieces_;
    testbed_.take_drive_counters();
    const TimePoint began = testbed_.now();
    for (uint64_t count = 0; count < reads; ++count) {
      const uint64_t piece =
          10 * random_.below(hot_pieces_) + (random_.chance(hot_share) ? 0 : random_.between(1, 9));
      const uint64_t within = round_down(random_.below(kHotPieceBytes), kBandReadBytes);
      const uint64_t offset = piece * kHotPieceBytes + within;
      write_share > 0 && random_.chance(write_share) ? testbed_.write(file_, offset, kBandReadBytes)
                                                     : testbed_.read(file_, offset, kBandReadBytes);
    }
    Burst burst{ratio(to_milliseconds(testbed_.take_drive_counters().seek), reads),
                ratio(to_milliseconds(testbed_.now() - began), reads)};

    const lfs::CostMeter& meter = testbed_.volume().meter();
    const uint64_t moved_before = meter.totals().migrated_bytes;
    testbed_.idle_until(testbed_.now() + std::chrono::hours(1));
    burst.moved_bytes = meter.totals().migrated_bytes - moved_before;
    return burst;
  }

  Testbed testbed_;
  const InodeNumber file_;
  const uint64_t hot_pieces_;
  Random random_{1};
};

cli::PlotSeries access_times(std::string name, const std::vector<Burst>& bursts) {
  cli::PlotSeries line{std::move(name)};
  for (const Burst& burst : bursts) {
    line.points.push_back({static_cast<double>(line.points.size() + 1), burst.access_ms});
  }
  return line;
}

double percent_moved(std::span<const Burst> bursts, const BandReader& reader) {
  uint64_t bytes = 0;
  for (const Burst& burst : bursts) {
    bytes += burst.moved_bytes;
  }
  return 100 * ratio(bytes, reader.hot_bytes());
}

double total_access_ms(std::span<const Burst> bursts) {
  double total = 0;
  for (const Burst& burst : bursts) {
    total += burst.access_ms;
  }
  return total;
}

Findings measure_band_with_reads(uint64_t disk_bytes) {
  BandReader plain(disk_bytes, false);
  BandReader banded(disk_bytes, true);
  const Burst uniform_off = plain.read_in_bursts(0.1, 3).back();
  const Burst uniform_on = banded.read_in_bursts(0.1, 3).back();
  const std::vector<Burst> off = plain.read_in_bursts(kHotShareOfReads, kBursts);
  const std::vector<Burst> on = banded.read_in_bursts(kHotShareOfReads, kBursts);
  const std::vector<Burst> cold_off = plain.read_after_remount();
  const std::vector<Burst> cold_on = banded.read_after_remount();
  return {
      {{"seek-saving", 47, percent_less(cold_on[1].seek_ms, cold_off[1].seek_ms), "%"},
       {"access-saving", 22, percent_less(cold_on[1].access_ms, cold_off[1].access_ms), "%"},
       {"access-saving-with-cold-index",
        {},
        percent_less(cold_on[0].access_ms, cold_off[0].access_ms),
        "%"},
       {"access-saving-with-cache-hits",
        {},
        percent_less(on.back().access_ms, off.back().access_ms),
        "%"},
       {"uniform-loss", {}, percent_more(uniform_on.access_ms, uniform_off.access_ms), "%"},
       {"moved", {}, percent_moved(on, banded), "% of the hot data"},
       {"moved-in-the-last-pause", {}, percent_moved({&on.back(), 1}, banded), "% of the hot data"},
       {"scan-without-band", {}, plain.scan_megabytes_per_second(), "MB/s"},
       {"scan-after-moves", {}, banded.scan_megabytes_per_second(), "MB/s"}},
      {{"fast-band",
        {"8 KiB reads on an emulated Atlas 10K, 87% of them to 10% of the data",
         {"Burst of reads"},
         {"Access time (ms)"},
         {access_times("fastband=off", off), access_times("fastband=on", on)}}}}};
}

}  // namespace

Findings measure_fast_band(uint64_t disk_bytes) {
  Findings findings = measure_band_with_reads(disk_bytes);
  const std::vector<Burst> off =
      BandReader(disk_bytes, false).read_in_bursts(kHotShareOfReads, kBursts, kTraceShareOfWrites);
  BandReader banded(disk_bytes, true);
  const std::vector<Burst> on =
      banded.read_in_bursts(kHotShareOfReads, kBursts, kTraceShareOfWrites);
  findings.figures.push_back(
      {"loss-with-writes", {}, percent_more(total_access_ms(on), total_access_ms(off)), "%"});
  findings.figures.push_back(
      {"moved-with-writes", {}, percent_moved(on, banded), "% of the hot data"});
  findings.charts.push_back(
      {"fast-band-writes",
       {"The same, with 35% of the requests writes",
        {"Burst of requests"},
        {"Access time (ms)"},
        {access_times("fastband=off", off), access_times("fastband=on", on)}}});
  return findings;
}

}  // namespace tracklfs::papers
