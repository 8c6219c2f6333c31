#include "journal/flush_trial.hpp"

#include <algorithm>
#include <functional>
#include <vector>

#include "base/aligned_buffer.hpp"
#include "base/random.hpp"

namespace tracklfs::journal {
namespace {

constexpr size_t kRewrites = 60;

// In rising order. Each has new contents, since a drive might skip a write that changes nothing.
std::vector<Duration> time_rewrites(Clock& clock, const std::function<void(Bytes)>& rewrite) {
  AlignedBuffer block(kBlockBytes);
  Random random(1);
  rewrite(AlignedBuffer::zeroed(kBlockBytes).bytes());  // pays for the seek
  std::vector<Duration> times;
  for (TimePoint last = clock.now(); times.size() < kRewrites;) {
    random.fill(block.bytes());
    rewrite(block.bytes());
    const TimePoint now = clock.now();
    times.push_back(now - last);
    last = now;
  }
  std::ranges::sort(times);
  return times;
}

// A late wake-up lengthens one time and shortens the next, but never makes many in a row quick.
bool beats_the_platter(const std::vector<Duration>& times, Duration revolution) {
  return times[times.size() / 3] < revolution * 3 / 4;
}

}  // namespace

FlushTrial try_flushes(device::BlockDevice& drive, Clock& clock, Sector place,
                       Duration revolution) {
  const std::vector<Duration> flushed = time_rewrites(clock, [&](Bytes block) {
    drive.write(place, block);
    drive.flush();
  });
  const std::vector<Duration> durable =
      time_rewrites(clock, [&](Bytes block) { drive.write_durably(place, block); });
  FlushTrial trial{flushed[kRewrites / 2], durable[kRewrites / 2]};
  if (revolution > Duration::zero()) {
    trial.honesty = beats_the_platter(flushed, revolution) || beats_the_platter(durable, revolution)
                        ? FlushHonesty::kAnsweredByCache
                        : FlushHonesty::kWaitsForPlatter;
  }
  return trial;
}

std::string_view honesty_key(FlushHonesty honesty) {
  switch (honesty) {
    case FlushHonesty::kWaitsForPlatter:
      return "waits_for_platter";
    case FlushHonesty::kAnsweredByCache:
      return "answered_by_cache";
    default:
      return "cannot_judge";
  }
}

std::string_view honesty_text(FlushHonesty honesty) {
  switch (honesty) {
    case FlushHonesty::kWaitsForPlatter:
      return "honest, as far as timing shows: they wait for the platter";
    case FlushHonesty::kAnsweredByCache:
      return "a cache answers for the platter; fsync is safe only if it survives a power cut";
    default:
      return "cannot judge: without a known revolution, only a power cut can tell";
  }
}

}  // namespace tracklfs::journal
