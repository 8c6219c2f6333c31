#include "control/segments.hpp"

#include "control/handlers.hpp"

namespace tracklfs::control {
namespace {

constexpr size_t kNumbersPerSegment = 6;
constexpr uint64_t kPagesPerBatch = 32;

void pack_segment(const lfs::SegmentEntry& segment, std::vector<uint64_t>& numbers) {
  numbers.insert(numbers.end(), {segment.start, segment.flags, segment.temperature, segment.sectors,
                                 segment.live_sectors, segment.written});
}

}  // namespace

std::vector<lfs::SegmentEntry> unpack_segments(const Json& numbers) {
  std::vector<lfs::SegmentEntry> segments;
  for (size_t at = 0; at < numbers.size(); at += kNumbersPerSegment) {
    segments.push_back({.start = numbers.at(at).get<uint64_t>(),
                        .flags = numbers.at(at + 1).get<uint8_t>(),
                        .temperature = numbers.at(at + 2).get<uint8_t>(),
                        .sectors = numbers.at(at + 3).get<uint32_t>(),
                        .live_sectors = numbers.at(at + 4).get<uint32_t>(),
                        .written = numbers.at(at + 5).get<uint32_t>()});
  }
  return segments;
}

std::string_view temperature_name(const lfs::SegmentEntry& segment) {
  static constexpr std::array<std::string_view, lfs::kMaxDataHeads> kDataHeads{
      "data0", "data1", "data2", "data3", "data4"};
  const auto head = static_cast<lfs::HeadId>(segment.temperature.value());
  if (segment.is_empty()) {
    return "empty";
  }
  if (segment.temperature < kDataHeads.size()) {
    return kDataHeads[segment.temperature];
  }
  if (head == lfs::HeadId::kFastBand) {
    return "fast-band";
  }
  return head >= lfs::HeadId::kFirstStream ? "stream" : "metadata";
}

// The lock is held for one page at a time, so a busy volume changes between pages.
Json handle_segments(const AdminRequest& request) {
  lfs::Volume& volume = request.volume();
  const uint64_t pages = volume.shape().usage_pages;
  const uint64_t first = std::min(request.arguments.value("from", uint64_t{0}), pages);
  const uint64_t end = std::min(first + kPagesPerBatch, pages);
  update_usage(volume);
  std::vector<uint64_t> numbers;
  std::vector<uint64_t> twins;  // one for each segment
  for (uint64_t number = first; number < end; ++number) {
    for (const lfs::SegmentStatus& segment : volume.segments().page(number)) {
      pack_segment(segment.entry, numbers);
      twins.push_back(segment.entry.twin);
    }
  }
  return {{"segments", numbers},
          {"twins", twins},
          {"next", end < pages ? Json(end) : Json()},
          {"end", pages}};
}

}  // namespace tracklfs::control
