#include "base/quantity.hpp"
#include "base/settings.hpp"
#include "lfsctl/commands.hpp"

namespace tracklfs::lfsctl {
namespace {

// Null stands for all that the device has.
Json requested_size(const std::string& text) {
  if (lower_case(text) == "max") {
    return nullptr;
  }
  try {
    if (text.starts_with('+')) {
      fail(EINVAL, "{} is relative", text);
    }
    return parse_size(text);
  } catch (const Error& error) {
    throw cli::UsageError(fmt::format("{}; give the new size, such as 500G, or max", error.what()));
  }
}

Rows resize_rows(const Json& result) {
  const uint64_t before = result.at("old_bytes");
  const uint64_t after = result.at("new_bytes");
  Rows rows{
      {"Size", after == before ? size_text(after) + ", as before"
                               : fmt::format("{}, from {}", size_text(after), size_text(before))},
      {"Available to files", fmt::format("{} of {}", size_text(result.at("available_bytes")),
                                         size_text(result.at("total_bytes")))},
      {"Moved", size_text(result.at("moved_bytes"))}};
  if (after < before) {
    rows.emplace_back("May be cut to", fmt::format("{} bytes", after));
  }
  return rows;
}

int resize_target(const cli::Arguments& arguments) {
  const Json bytes = requested_size(arguments.operand(1));
  Target target(arguments.operand(0), Target::Access::kWrite);
  print_result(arguments, target.work("Resizing", "resize", {{"bytes", bytes}}), resize_rows);
  return 0;
}

}  // namespace

cli::Command resize_command() {
  return {
      .name = "resize",
      .purpose = "Grow or shrink a volume, mounted or not",
      .operands = {"TARGET", "SIZE|max"},
      .options = {kJsonOption},
      .run = resize_target,
      .details =
          "SIZE is how much of the device the volume takes, or of each member of a mirror; max is\n"
          "all of it. Enlarge the device before growing, and cut it only after shrinking.",
  };
}

}  // namespace tracklfs::lfsctl
