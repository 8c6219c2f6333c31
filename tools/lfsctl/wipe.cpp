#include <fmt/ranges.h>

#include "device/signature.hpp"
#include "lfsctl/commands.hpp"
#include "open/open_device.hpp"
#include "open/open_drive.hpp"
#include "open/own_signatures.hpp"

namespace tracklfs::lfsctl {
namespace {

Rows wipe_rows(const Json& result) {
  const bool erased = result.at("erased");
  Rows rows;
  for (const Json& signature : result.at("signatures")) {
    std::string kind = signature.at("kind");
    std::ranges::replace(kind, '_', ' ');
    rows.emplace_back(erased ? "Erased" : "Found",
                      fmt::format("{}: {} at offset {}", signature.at("device").get<std::string>(),
                                  kind, json_text(signature.at("offset"))));
  }
  if (rows.empty()) {
    rows.emplace_back("Found", "no signature of trackLFS");
  } else if (!erased) {
    rows.emplace_back("Note", "nothing was changed; --force erases them, and the files are lost");
  }
  return rows;
}

// Where a far copy once lay, another file system may now keep a file that begins like one.
void refuse_foreign_drive(const std::string& name) {
  const std::vector<std::string> found =
      device::find_signatures(open::image_path(name), device::EmptyTable::kIgnore);
  if (!found.empty()) {
    fail(EEXIST, "{}: holds {}, so nothing was erased; wipefs -a erases that", name,
         fmt::join(found, " and "));
  }
}

int wipe_drives(const cli::Arguments& arguments) {
  const bool erase = arguments.has("force");
  // All are opened first, so that a refusal leaves every one as it was.
  std::vector<std::unique_ptr<device::BlockDevice>> drives;
  for (const std::string& operand : arguments.operands()) {
    for (const std::string& name : open::listed_drives(operand)) {
      drives.push_back(
          open::open_member(name, system_clock(), {.read_only = !erase, .lock = erase}));
      if (erase) {
        refuse_foreign_drive(name);
      }
    }
  }
  Json found = Json::array();
  for (const auto& drive : drives) {
    const std::vector<open::OwnSignature> signatures = open::find_own_signatures(*drive);
    if (erase) {
      open::erase_own_signatures(*drive, signatures);
    }
    for (const open::OwnSignature& signature : signatures) {
      found.push_back({{"device", drive->info().name},
                       {"offset", byte_offset(signature.place)},
                       {"kind", signature.kind}});
    }
  }
  print_result(arguments, {{"erased", erase}, {"signatures", found}}, wipe_rows);
  return 0;
}

}  // namespace

cli::Command wipe_command() {
  return {
      .name = "wipe",
      .purpose = "List or erase the signatures by which drives are known as trackLFS",
      .operands = {"DRIVE..."},
      .options = {{"force,f", "", "erase them; fsck.lfs cannot undo it"}, kJsonOption},
      .run = wipe_drives,
      .details =
          "It touches only the drives that are named, so name every member of an array, and a\n"
          "journal device too. The files' contents stay on the drives.",
  };
}

}  // namespace tracklfs::lfsctl
