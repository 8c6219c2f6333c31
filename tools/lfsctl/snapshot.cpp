// lfsctl snapshot, but for diff.
#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "lfs/upkeep/snapshots.hpp"
#include "lfsctl/commands.hpp"

namespace tracklfs::lfsctl {
namespace {

constexpr std::array kRetentionCounts{"last", "hourly", "daily", "weekly", "monthly"};

// JSON would not carry every wrong name unchanged.
const std::string& snapshot_operand(const cli::Arguments& arguments) {
  lfs::check_snapshot_name(arguments.operand(1));
  return arguments.operand(1);
}

Json change_snapshots(Target& target, const std::string& label, const std::string& command,
                      const Json& arguments) {
  try {
    return target.work(label, command, arguments);
  } catch (const Error& error) {
    if (error.code() == EINTR || std::string_view(error.what()).starts_with(target.name())) {
      throw;
    }
    fail(error.code(), "{}: {}", target.name(), error.what());
  }
}

Target::Access access_unless_dry(const cli::Arguments& arguments) {
  return arguments.has("dry-run") ? Target::Access::kRead : Target::Access::kWrite;
}

// The daemon has yet to see what programs have stored through mappings. Without that a snapshot
// still holds all that was synced, so a failure here stops nothing.
void write_back_mappings(const device::MountEntry& mount) {
  if (const FileDescriptor root = FileDescriptor::try_open(mount.directory, O_RDONLY)) {
    syncfs(root.get());
  }
}

Rows created_rows(const Json& snapshot) {
  return {{"Created", snapshot.at("name")}};
}

Rows deleted_rows(const Json& result) {
  Rows rows;
  for (const Json& name : result.at("deleted")) {
    rows.emplace_back(result.value("dry_run", false) ? "Would delete" : "Deleted", name);
  }
  return rows;
}

Rows pruned_rows(const Json& result) {
  Rows rows = deleted_rows(result);
  rows.emplace_back(result.at("dry_run") == true ? "Would keep" : "Kept",
                    json_text(result.at("kept")));
  return rows;
}

Rows rolled_back_rows(const Json& result) {
  const bool dry_run = result.at("dry_run");
  Rows rows = deleted_rows(result);
  rows.emplace_back(dry_run ? "Would discard" : "Discarded",
                    "all changes since " + result.at("created").get<std::string>());
  rows.emplace_back(dry_run ? "Would return to" : "Returned to", result.at("name"));
  return rows;
}

int create_snapshot(const cli::Arguments& arguments) {
  const bool named = arguments.operands().size() > 1;
  if (!named && !arguments.has("auto")) {
    throw cli::UsageError("NAME is missing");
  }
  const Json wanted{{"name", named ? Json(snapshot_operand(arguments)) : Json()},
                    {"automatic", arguments.has("auto")}};
  Target target(arguments.operand(0), Target::Access::kWrite);
  if (target.mount()) {
    write_back_mappings(*target.mount());
  }
  print_result(arguments, change_snapshots(target, "Creating", "snapshot_create", wanted),
               created_rows);
  return 0;
}

int delete_snapshot(const cli::Arguments& arguments) {
  const Json wanted{{"name", snapshot_operand(arguments)}};
  Target target(arguments.operand(0), Target::Access::kWrite);
  print_result(arguments, change_snapshots(target, "Freeing", "snapshot_delete", wanted),
               deleted_rows);
  return 0;
}

// The name comes last, since it may be long or hold spaces.
void print_snapshot_table(const Json& snapshots) {
  static constexpr std::string_view kLine = "{:<20}  {:<9}  {:>10}  {}\n";
  fmt::print(kLine, "Created", "Kind", "Exclusive", "Name");
  for (const Json& snapshot : snapshots) {
    const Json& exclusive = snapshot.at("exclusive_bytes");
    fmt::print(kLine, snapshot.at("created").get<std::string>(),
               snapshot.at("automatic") == true ? "automatic" : "manual",
               exclusive.is_null() ? "unknown" : size_text(exclusive),
               printable(snapshot.at("name").get<std::string>()));
  }
}

int list_snapshots(const cli::Arguments& arguments) {
  const Json result = Target(arguments.operand(0)).work("Measuring", "snapshot_list");
  if (arguments.has("json")) {
    print_result(arguments, result, nullptr);
  } else {
    print_snapshot_table(result.at("snapshots"));
  }
  return 0;
}

int prune_snapshots(const cli::Arguments& arguments) {
  Json wanted{{"dry_run", arguments.has("dry-run")}};
  bool any_given = false;
  for (const std::string count : kRetentionCounts) {
    wanted[count] = arguments.number("keep-" + count).value_or(0);
    any_given = any_given || arguments.has("keep-" + count);
  }
  if (!any_given) {
    throw cli::UsageError("say what to keep, such as --keep-daily 7");
  }
  Target target(arguments.operand(0), access_unless_dry(arguments));
  print_result(arguments, change_snapshots(target, "Pruning", "snapshot_prune", wanted),
               pruned_rows);
  return 0;
}

int roll_back(const cli::Arguments& arguments) {
  const Json wanted{{"name", snapshot_operand(arguments)},
                    {"dry_run", arguments.has("dry-run")},
                    {"force", arguments.has("force")}};
  Target target(arguments.operand(0), access_unless_dry(arguments));
  print_result(arguments, change_snapshots(target, "Freeing", "snapshot_rollback", wanted),
               rolled_back_rows);
  return 0;
}

cli::Command snapshot_create_command() {
  return {
      .name = "create",
      .purpose = "Keep the volume's files as they are at this instant",
      .operands = {"TARGET", "[NAME]"},
      .options = {{"auto", "", "let prune delete it; without a NAME, call it after the time"},
                  kJsonOption},
      .run = create_snapshot,
      .details =
          "It appears, read-only, as .snapshots/NAME in the volume's root. After its first\n"
          "snapshot, release 0.1.0 can no longer open a volume.",
  };
}

cli::Command snapshot_delete_command() {
  return {
      .name = "delete",
      .purpose = "Delete a snapshot, and free what only it holds",
      .operands = {"TARGET", "NAME"},
      .options = {kJsonOption},
      .run = delete_snapshot,
  };
}

cli::Command snapshot_list_command() {
  return {
      .name = "list",
      .purpose = "List the snapshots, with the space that deleting each would free",
      .operands = {"TARGET"},
      .options = {kJsonOption},
      .run = list_snapshots,
  };
}

cli::Command snapshot_prune_command() {
  return {
      .name = "prune",
      .purpose = "Delete the automatic snapshots that no count keeps",
      .operands = {"TARGET"},
      .options = {{"keep-last", "N", "keep the N newest"},
                  {"keep-hourly", "N", "keep the newest in each of the last N hours that have one"},
                  {"keep-daily", "N", "the same for days"},
                  {"keep-weekly", "N", "the same for weeks"},
                  {"keep-monthly", "N", "the same for months"},
                  {"dry-run", "", "only say what would be deleted"},
                  kJsonOption},
      .run = prune_snapshots,
      .details = "It never deletes a snapshot that was created without --auto.",
  };
}

cli::Command snapshot_rollback_command() {
  return {
      .name = "rollback",
      .purpose = "Return an unmounted volume to a snapshot",
      .operands = {"DEVICE", "NAME"},
      .options = {{"force,f", "", "delete the later snapshots, if there are any"},
                  {"dry-run", "", "only say what would be lost"},
                  kJsonOption},
      .run = roll_back,
      .details = "Every change since the snapshot is lost for good. The snapshot itself stays.",
  };
}

}  // namespace

cli::Command snapshot_command() {
  return {
      .name = "snapshot",
      .purpose = "Take, list, compare, delete and return to snapshots",
      .subcommands = {snapshot_create_command(), snapshot_list_command(), snapshot_diff_command(),
                      snapshot_delete_command(), snapshot_prune_command(),
                      snapshot_rollback_command()},
  };
}

}  // namespace tracklfs::lfsctl
