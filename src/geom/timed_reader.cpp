#include "geom/timed_reader.hpp"

namespace lfs {

TimedReader::Reading TimedReader::read(Extent extent) {
  static constexpr uint64_t kMostErrorsInARow = 4;
  if (buffer_.size() < extent.bytes()) {
    buffer_ = AlignedBuffer::zeroed(extent.bytes());
  }
  IoRequest request = IoRequest::read(extent.start, buffer_.bytes().first(extent.bytes()));
  const TimePoint start = clock_.now();
  device_.execute(request);
  const TimePoint completed = clock_.now();

  errors_in_a_row_ = request.error == 0 ? 0 : errors_in_a_row_ + 1;
  if (errors_in_a_row_ > kMostErrorsInARow) {
    device_.check(request);
  }
  const bool cached = request.error == 0 && completed - start < cache_time_;
  if (!cached && cache_time_ > Duration{}) {
    recent_.push_back(extent);
    if (recent_.size() > displacing_reads_) {
      recent_.pop_front();
    }
  }
  return {completed, completed - start, cached};
}

TimePoint TimedReader::read_medium(Extent extent) {
  static constexpr uint64_t kMostDisplacingReads = 512;
  Reading reading = read(extent);
  while (reading.cached) {
    displace_cache(extent.start);
    reading = read(extent);
    if (reading.cached && displacing_reads_ >= kMostDisplacingReads) {
      fail(ENOTSUP, "{}: its cache answers every read, so its tracks cannot be timed",
           device_.info().name);
    }
    displacing_reads_ += reading.cached ? divide_up(displacing_reads_, 2) : 0;
  }
  return reading.completed;
}

void TimedReader::forget(Extent extent) {
  if (std::ranges::any_of(recent_, [&](Extent recent) { return recent.overlaps(extent); })) {
    displace_cache(extent.start);
  }
}

// The places are far enough that reading ahead from one does not reach another, and near enough
// that seeks stay short.
void TimedReader::displace_cache(Sector near) {
  static constexpr uint64_t kSpacing = 4 * kMiB / kSectorBytes;
  const uint64_t spread = std::min(end().value * 3 / 4, kSpacing * 2 * (displacing_reads_ + 8));
  const uint64_t clearance = std::min(end().value / 8, 2 * kSpacing);
  uint64_t misses = 0;
  for (uint64_t tries = 0; misses < displacing_reads_ && tries < 4 * displacing_reads_; ++tries) {
    const uint64_t place = (near.value + clearance + random_.below(spread)) % end().value;
    misses += read(Sector{round_down(place, unit())}).cached ? 0 : 1;
  }
}

}  // namespace lfs
