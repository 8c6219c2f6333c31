// lfsctl label and uuid.
#include "base/random.hpp"
#include "base/settings.hpp"
#include "cli/interrupt.hpp"
#include "cli/scheduling.hpp"
#include "lfs/io/fixed_area.hpp"
#include "lfs/mkfs.hpp"
#include "lfsctl/commands.hpp"
#include "maintenance/rename.hpp"
#include "open/journal_search.hpp"
#include "open/open_device.hpp"

namespace tracklfs::lfsctl {
namespace {

// Alone on its line, for scripts.
void print_name(const cli::Arguments& arguments, const Json& names, const char* key) {
  fmt::print("{}\n", arguments.has("json") ? json_text({{key, names.at(key)}})
                                           : printable(names.at(key).get<std::string>()));
}

int show_or_set_label(const cli::Arguments& arguments) {
  if (arguments.operands().size() == 1) {
    print_name(arguments, Target(arguments.operand(0)).call("names"), "label");
    return 0;
  }
  const std::string& label = arguments.operand(1);
  try {
    lfs::check_label(label);
  } catch (const Error& error) {
    throw cli::UsageError(error.what());
  }
  Target target(arguments.operand(0), Target::Access::kWrite);
  const Json change{{"label", std::vector<uint8_t>(label.begin(), label.end())}};
  print_name(arguments, target.call("names", change), "label");
  return 0;
}

Uuid chosen_uuid(const std::string& text) {
  const std::optional<Uuid> uuid =
      lower_case(text) == "new" ? random_uuid(entropy) : parse_uuid(text);
  if (!uuid) {
    throw cli::UsageError(fmt::format(
        "'{}' is not a UUID; give one such as 6f1c0b1e-52d4-4a57-9d0e-3b8a1c7e9f20, or new", text));
  }
  return *uuid;
}

// A search could find the journal device of the volume that this one is a copy of.
void require_named_journal(const std::string& name) {
  const auto device =
      open::open_device(name, system_clock(), {.read_only = true}, false, open::kNoJournalDevice);
  if (lfs::load_superblock(*device, false).has_journal_device()) {
    fail(EINVAL,
         "{0}: has a journal device, which changes too, so name it with --journal-device; for a "
         "copy that has none of its own, first run lfsctl journal drop {0} --journal-device none",
         name);
  }
}

int show_or_set_uuid(const cli::Arguments& arguments) {
  const std::string& name = arguments.operand(0);
  if (arguments.operands().size() == 1) {
    print_name(arguments, Target(name).call("names"), "uuid");
    return 0;
  }
  const Uuid uuid = chosen_uuid(arguments.operand(1));
  if (const std::optional<device::MountEntry> mount = mount_named(name)) {
    fail(EBUSY, "{}: the volume is mounted at {}; unmount it, and name its device", name,
         mount->directory);
  }
  if (arguments.text("journal-device").value_or(std::string(open::kNoJournalDevice)) ==
      open::kNoJournalDevice) {
    require_named_journal(name);
  }
  cli::catch_interrupts();
  cli::ask_for_prompt_wakeups();
  maintenance::set_uuid(*open_unmounted(name, {}), system_clock(), uuid);
  print_name(arguments, {{"uuid", format_uuid(uuid)}}, "uuid");
  return 0;
}

}  // namespace

cli::Command label_command() {
  return {
      .name = "label",
      .purpose = "Show or change a volume's label",
      .operands = {"TARGET", "[LABEL]"},
      .options = {kJsonOption},
      .run = show_or_set_label,
      .details = "A label has up to 64 bytes. An empty one removes it.",
  };
}

cli::Command uuid_command() {
  return {
      .name = "uuid",
      .purpose = "Show a volume's UUID, or change that of an unmounted one",
      .operands = {"DEVICE", "[new|UUID]"},
      .options = {kJsonOption},
      .run = show_or_set_uuid,
      .details =
          "Give a copy of a volume a new one, so that the two can be told apart. Name all members\n"
          "of an array, and a journal device with --journal-device.",
  };
}

}  // namespace tracklfs::lfsctl
