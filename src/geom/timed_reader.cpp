#include "geom/timed_reader.hpp"

namespace tracklfs::geom {

TimedReader::Reading TimedReader::read(Extent extent) {
  static constexpr uint64_t kMaxErrorsInARow = 4;
  device::IoRequest request =
      device::IoRequest::read(extent.start, prepare_to_read(extent.bytes()));
  note_idle_time();
  const TimePoint start = clock_.now();
  device_.execute(request);
  const TimePoint completed = clock_.now();
  idle_since_ = completed;

  errors_in_a_row_ = request.error == 0 ? 0 : errors_in_a_row_ + 1;
  if (errors_in_a_row_ > kMaxErrorsInARow) {
    device_.check(request);
  }
  const bool cached = request.error == 0 && completed - start < cache_time_;
  if (!cached && cache_time_ > Duration{}) {
    // The drive is also alone while the answer and the next request are on their way.
    const double ahead = to_seconds(cache_time_) / 2 * sectors_per_second_;
    recent_.push_back({extent.start, extent.sectors + static_cast<uint64_t>(ahead)});
    if (recent_.size() > displacing_reads_) {
      recent_.pop_front();
    }
  }
  const Bytes first_sector = request.data.first(kSectorBytes);
  const bool blank =
      std::ranges::all_of(first_sector, [](std::byte byte) { return byte == std::byte{}; });
  return {completed, completed - start, cached, blank};
}

// A drive reads ahead for as long as it is left alone.
void TimedReader::note_idle_time() {
  static constexpr double kMaxSectors = 16.0 * kMiB / kSectorBytes;
  const TimePoint now = clock_.now();
  if (!recent_.empty()) {
    const double sectors = to_seconds(now - idle_since_) * sectors_per_second_;
    recent_.back().sectors += static_cast<uint64_t>(std::min(sectors, kMaxSectors));
  }
  idle_since_ = now;
}

// A hit on a busy host can take as long as a miss, so what may be cached is not even tried.
TimePoint TimedReader::read_medium(Extent extent, Duration at_least) {
  forget(extent);
  Reading reading = read(extent);
  for (bool displaced = false; reading.cached || (!displaced && reading.service < at_least);
       displaced = true) {
    if (displaced) {
      displace_more();
    }
    displace_cache(extent.start);
    reading = read(extent);
  }
  return reading.completed;
}

void TimedReader::gauge_cache() {
  static constexpr int kMissesWanted = 3;
  const Sector place{random_sectors(end().value / 64 + 1)};
  read(place);
  for (int misses = 0; misses < kMissesWanted && cache_time_ > Duration{};) {
    displace_cache(place);
    if (read(place).cached) {
      displace_more();
      misses = 0;
    } else {
      ++misses;
    }
  }
}

void TimedReader::displace_more() {
  static constexpr uint64_t kMaxDisplacingReads = 512;
  if (displacing_reads_ >= kMaxDisplacingReads) {
    fail(ENOTSUP, "{}: its cache answers every read, so its tracks cannot be timed",
         device_.info().name);
  }
  displacing_reads_ += divide_up(displacing_reads_, 2);
}

void TimedReader::forget(Extent extent) {
  note_idle_time();
  if (std::ranges::any_of(recent_, [&](Extent recent) { return recent.overlaps(extent); })) {
    displace_cache(extent.start);
  }
}

// The places are far enough apart that reading ahead from one does not reach the next, and near
// enough that seeks stay short. Queued together, they cost the drive little rotation.
void TimedReader::displace_cache(Sector near) {
  static constexpr uint64_t kWidestSpacing = 4 * kMiB / kSectorBytes;
  static constexpr uint64_t kQueued = 32;
  const uint64_t spacing = std::min(kWidestSpacing, end().value / (displacing_reads_ + 6)) + 1;
  const uint64_t unit_bytes = unit() * kSectorBytes;
  const uint64_t pitch = round_up(unit_bytes, kBlockBytes);
  uint64_t place = near.value + 2 * spacing + random_.below(spacing);
  for (uint64_t done = 0; done < displacing_reads_; done += kQueued) {
    const MutableBytes memory = prepare_to_read(kQueued * pitch);
    std::vector<device::IoRequest> requests(std::min(kQueued, displacing_reads_ - done));
    for (size_t index = 0; index < requests.size(); ++index, place += spacing) {
      const Sector start{
          round_down((place + random_.below(spacing / 4 + 1)) % end().value, unit())};
      requests[index] = device::IoRequest::read(start, memory.subspan(index * pitch, unit_bytes));
      device_.submit(requests[index]);
    }
    for (device::IoRequest& request : requests) {
      device_.wait(request);
    }
  }
  recent_.clear();
}

MutableBytes TimedReader::prepare_to_read(uint64_t bytes) {
  if (permit_ && !permit_()) {
    fail(EINTR, "{}: probing was interrupted", device_.info().name);
  }
  if (buffer_.size() < bytes) {
    buffer_ = AlignedBuffer::zeroed(bytes);
  }
  return buffer_.bytes().first(bytes);
}

}  // namespace tracklfs::geom
