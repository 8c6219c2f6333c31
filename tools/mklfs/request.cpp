#include "request.hpp"

#include <strings.h>
#include <unistd.h>

#include <algorithm>

#include "base/uuid.hpp"
#include "open/open_device.hpp"
#include "open/path_list.hpp"

namespace tracklfs::mklfs {
namespace {

Uuid requested_uuid(const std::string& text) {
  const std::optional<Uuid> uuid = parse_uuid(text);
  if (!uuid) {
    throw cli::UsageError(
        fmt::format("'{}' is not a UUID such as 6f1c0b1e-52d4-4a57-9d0e-3b8a1c7e9f20", text));
  }
  return *uuid;
}

std::string parse_geometry(const std::string& text) {
  for (const char* keyword : {"auto", "none"}) {
    if (strcasecmp(text.c_str(), keyword) == 0) {
      return keyword;
    }
  }
  return text;
}

std::vector<std::string> parse_drives(const cli::Arguments& arguments) {
  const std::string& spec = arguments.operand(0);
  std::vector<std::string> drives = open::listed_drives(spec);
  if (arguments.has("mirror")) {
    if (arguments.has("raid5")) {
      throw cli::UsageError("give only one of --mirror and --raid5");
    }
    if (!raid::is_member_count(raid::Level::kMirror, drives.size())) {
      throw cli::UsageError(
          fmt::format("{}: a mirror has {} or {} members, joined by commas, not {}", spec,
                      raid::kMinMirrorMembers, raid::kMaxMirrorMembers, drives.size()));
    }
    return drives;
  }
  if (!arguments.has("raid5") && drives.size() > 1) {
    // Too few for an array, so this is the name of an image to be made.
    if (drives.size() < raid::kMinMembers && arguments.has("size")) {
      return {fmt::format("{},{}", drives.front(), drives.back())};
    }
    throw cli::UsageError(fmt::format(
        "{}: to join several drives, add --raid5 or --mirror; for a comma in a name, write \\,",
        spec));
  }
  if (arguments.has("raid5") &&
      (drives.size() < raid::kMinMembers || drives.size() > raid::kMaxMembers)) {
    throw cli::UsageError(fmt::format("{}: an array has {} to {} members, joined by commas, not {}",
                                      spec, raid::kMinMembers, raid::kMaxMembers, drives.size()));
  }
  return drives;
}

std::vector<std::string> geometries_listed(const cli::Arguments& arguments) {
  std::vector<std::string> listed;
  for (const std::string& list : arguments.all("geometry")) {
    std::ranges::move(open::split_paths(list), std::back_inserter(listed));
  }
  return listed;
}

std::vector<std::string> parse_geometries(const cli::Arguments& arguments, size_t drives) {
  const std::string whole = parse_geometry(arguments.text("geometry").value_or("auto"));
  std::vector<std::string> geometries(drives, whole);
  if (drives == 1 || whole == "auto" || whole == "none") {
    return geometries;
  }
  const std::vector<std::string> listed = geometries_listed(arguments);
  if (listed.size() != drives) {
    throw cli::UsageError(fmt::format(
        "even drives of one model differ, so --geometry needs {} profiles joined by commas, not {}",
        drives, listed.size()));
  }
  std::ranges::transform(listed, geometries.begin(), parse_geometry);
  return geometries;
}

std::optional<std::string> parse_journal_device(const cli::Arguments& arguments,
                                                const std::vector<std::string>& drives) {
  std::optional<std::string> journal = arguments.text("journal-device");
  if (journal && journal->empty()) {
    throw cli::UsageError("--journal-device needs the name of a device");
  }
  if (journal && open::is_among_drives(*journal, drives)) {
    throw cli::UsageError(
        fmt::format("{}: the journal device cannot also hold the volume", *journal));
  }
  return journal;
}

}  // namespace

Request parse_request(const cli::Arguments& arguments) {
  Request request{.drives = parse_drives(arguments),
                  .level = arguments.has("mirror") ? raid::Level::kMirror : raid::Level::kRaid5,
                  .force = arguments.has("force"),
                  .quiet = arguments.has("quiet"),
                  .image_bytes = arguments.size("size"),
                  .probe_time = arguments.duration("probe-time").value_or(std::chrono::minutes(1))};
  request.journal_device = parse_journal_device(arguments, request.drives);
  request.geometries = parse_geometries(arguments, request.drives.size());
  lfs::FormatOptions& format = request.format;
  format.label = arguments.text("label").value_or("");
  if (const std::optional<std::string> uuid = arguments.text("uuid")) {
    format.uuid = requested_uuid(*uuid);
  }
  format.segment_bytes = arguments.size("segment-size");
  format.journal_bytes = arguments.size("journal-size");
  if (arguments.has("no-satellites") || request.journal_device) {
    format.satellites = false;
  }
  format.sector_bytes = arguments.size("sector-size").value_or(kBlockBytes);
  format.twins = !arguments.has("no-twins");
  format.uid = geteuid();
  format.gid = getegid();
  try {
    lfs::check_format_options(format);
  } catch (const Error& error) {
    throw cli::UsageError(error.what());
  }
  return request;
}

}  // namespace tracklfs::mklfs
