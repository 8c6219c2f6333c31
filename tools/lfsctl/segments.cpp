#include "control/segments.hpp"

#include "lfsctl/commands.hpp"

namespace tracklfs::lfsctl {
namespace {

template <typename... Cells>
void print_segment_row(const Cells&... cells) {
  fmt::print("{:>16} {:>9} {:>9} {:>7} {:>8}  {}\n", cells...);
}

std::string segment_json(const lfs::SegmentEntry& segment) {
  return fmt::format(
      R"({{"offset":{},"length":{},"live_bytes":{},"aligned":{},"temperature":"{}",)"
      R"("twin_offset":{},"copy":{}}})",
      byte_offset(segment.extent().start), segment.extent().bytes(),
      segment.live_sectors * kSectorBytes, segment.is_aligned(), control::temperature_name(segment),
      json_text(segment.is_paired() ? Json(byte_offset(Sector{segment.twin})) : Json()),
      segment.is_copy());
}

int list_segments(const cli::Arguments& arguments) {
  Target target(arguments.operand(0));
  target.call("stat");  // so that a volume which cannot be opened prints nothing
  std::optional<JsonListing> listing;
  if (arguments.has("json")) {
    listing.emplace(Json::object(), "segments");
  } else {
    print_segment_row("OFFSET", "LENGTH", "LIVE", "USED", "ALIGNED", "TEMPERATURE");
  }
  target.for_each_batch(listing_label(), "segments", Json::object(), [&](const Json& batch) {
    std::vector<lfs::SegmentEntry> segments = control::unpack_segments(batch.at("segments"));
    const auto twins = batch.value("twins", std::vector<uint64_t>(segments.size()));
    for (size_t index = 0; index < segments.size(); ++index) {
      lfs::SegmentEntry& segment = segments[index];
      segment.twin = twins.at(index);
      if (listing) {
        listing->add(segment_json(segment));
      } else {
        print_segment_row(byte_offset(segment.extent().start), segment.extent().bytes(),
                          segment.live_sectors * kSectorBytes, percent_text(segment.utilisation()),
                          segment.is_aligned() ? "yes" : "no", control::temperature_name(segment));
      }
    }
    flush_output();
  });
  if (listing) {
    listing->finish();
  }
  return 0;
}

}  // namespace

cli::Command segments_command() {
  return {
      .name = "segments",
      .purpose = "List every segment, with its place, length and live bytes",
      .operands = {"TARGET"},
      .options = {kJsonOption},
      .run = list_segments,
  };
}

}  // namespace tracklfs::lfsctl
