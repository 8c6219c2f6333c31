#include "lfsctl/commands.hpp"

namespace tracklfs::lfsctl {
namespace {

Rows scrub_rows(const Json& result) {
  Rows rows{{"Checked", size_text(result.at("checked_bytes"))}};
  if (result.at("repaired_blocks") != 0) {
    rows.emplace_back("Repaired",
                      json_text(result["repaired_blocks"]) + " blocks, from other copies");
  }
  for (const Json& finding : result.at("findings")) {
    const Json& path = finding.at("path");
    rows.emplace_back("Damage", (path.is_null() ? "" : path.get<std::string>() + ": ") +
                                    finding.at("problem").get<std::string>());
  }
  if (result.at("clean") == true) {
    rows.emplace_back("Damage", "none");
  } else {
    rows.emplace_back("Advice", "restore the files named, then unmount and run fsck.lfs -y");
  }
  for (const Json& note : result.at("notes")) {
    rows.emplace_back("Note", note);
  }
  return rows;
}

// Writing is needed only to heal, and to remember the outcome.
std::unique_ptr<Target> open_to_scrub(const std::string& name) {
  try {
    return std::make_unique<Target>(name, Target::Access::kWrite);
  } catch (const Error&) {
    return std::make_unique<Target>(name, Target::Access::kRead);
  }
}

int scrub_target(const cli::Arguments& arguments) {
  const Json result = open_to_scrub(arguments.operand(0))->work("Scrubbing", "scrub");
  print_result(arguments, result, scrub_rows);
  return result.at("clean") == true ? 0 : 1;
}

}  // namespace

cli::Command scrub_command() {
  return {
      .name = "scrub",
      .purpose = "Read and verify every block in use, and name the damaged files",
      .operands = {"TARGET"},
      .options = {kJsonOption},
      .run = scrub_target,
      .details = "The volume may be in use. It exits with 1 if it finds damage.",
  };
}

}  // namespace tracklfs::lfsctl
