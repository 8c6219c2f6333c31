#include "request.hpp"

#include <strings.h>
#include <unistd.h>

#include <boost/uuid/string_generator.hpp>

namespace lfs {
namespace {

Uuid parse_uuid(const std::string& text) {
  try {
    Uuid uuid;
    std::ranges::copy(boost::uuids::string_generator()(text), uuid.begin());
    return uuid;
  } catch (const std::runtime_error&) {
    throw UsageError(
        fmt::format("'{}' is not a UUID such as 6f1c0b1e-52d4-4a57-9d0e-3b8a1c7e9f20", text));
  }
}

std::string parse_geometry(const std::string& text) {
  for (const char* keyword : {"auto", "none"}) {
    if (strcasecmp(text.c_str(), keyword) == 0) {
      return keyword;
    }
  }
  return text;
}

}  // namespace

Request parse_request(const Arguments& arguments) {
  Request request{.device = arguments.operand(0),
                  .force = arguments.has("force"),
                  .quiet = arguments.has("quiet"),
                  .image_bytes = arguments.size("size"),
                  .geometry = parse_geometry(arguments.text("geometry").value_or("auto")),
                  .probe_time = arguments.duration("probe-time").value_or(std::chrono::minutes(1))};
  FormatOptions& format = request.format;
  format.label = arguments.text("label").value_or("");
  if (const std::optional<std::string> uuid = arguments.text("uuid")) {
    format.uuid = parse_uuid(*uuid);
  }
  format.segment_bytes = arguments.size("segment-size");
  format.journal_bytes = arguments.size("journal-size");
  format.uid = geteuid();
  format.gid = getegid();
  try {
    check_format_options(format);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  return request;
}

}  // namespace lfs
