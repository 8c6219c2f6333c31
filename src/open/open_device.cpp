#include "open/open_device.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/log.hpp"
#include "base/settings.hpp"
#include "base/uuid.hpp"
#include "open/journal_search.hpp"
#include "open/open_drive.hpp"
#include "open/path_list.hpp"
#include "raid/assembly.hpp"
#include "sim/drive_model.hpp"

namespace tracklfs::open {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUuidPrefix = "UUID=";

bool is_same_file(const std::string& left, const std::string& right) {
  std::error_code ignored;
  // Images that are yet to be made can be compared only by name.
  const auto resolved = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  return fs::equivalent(left, right, ignored) ||
         (!resolved(left).empty() && resolved(left) == resolved(right));
}

bool is_among(const std::string& path, const std::vector<std::string>& paths) {
  return std::ranges::any_of(paths, [&](const auto& other) { return is_same_file(path, other); });
}

// Adds the candidates that are current members of the one array that `is_wanted` accepts.
std::vector<std::string> add_members(
    std::vector<std::string> found, std::string_view spec,
    const std::vector<std::string>& candidates,
    const std::function<bool(const raid::ArrayLabel&)>& is_wanted) {
  std::vector<std::pair<std::string, raid::MemberLabel>> members;
  raid::ArrayLabel newest;
  for (const std::string& path : candidates) {
    const std::optional<raid::MemberLabel> label = peek_at_label(path);
    if (!label || !is_wanted(label->array)) {
      continue;
    }
    if (!members.empty() && label->array.identity != newest.identity) {
      fail(EINVAL, "{}: {} and {} are in two arrays with that UUID; name the members instead", spec,
           members.front().first, path);
    }
    if (members.empty() || label->array.epoch > newest.epoch) {
      newest = label->array;
    }
    members.emplace_back(path, *label);
  }
  // A drive that has been replaced may still be attached, and must not stand in the way.
  const auto is_replaced = [&](const raid::MemberLabel& label) {
    return !label.is_current(newest) && !label.is_successor(newest) &&
           std::ranges::any_of(members, [&](const auto& other) {
             return other.second.index == label.index && other.second.is_current(newest);
           });
  };
  const auto is_a_half = [&](const raid::MemberLabel& label) {
    return std::ranges::any_of(
        members, [&](const auto& other) { return raid::written_apart(label, other.second); });
  };
  for (const auto& member : members) {
    if (!is_replaced(member.second)) {
      if (!is_among(member.first, found)) {
        found.push_back(member.first);
      }
    } else if (!is_a_half(member.second)) {
      // Even if it was named, as udev's links may lead to it.
      std::erase_if(found, std::bind_front(is_same_file, member.first));
    }
  }
  if (found.empty()) {
    fail(ENOENT, "{}: no block device that can be read is in that array; name the members", spec);
  }
  return found;
}

Uuid uuid_in(std::string_view spec) {
  const std::optional<Uuid> uuid = parse_uuid(spec.substr(kUuidPrefix.size()));
  if (!uuid) {
    fail(EINVAL, "{}: that is not a UUID; lfsctl stat shows a volume's", spec);
  }
  return *uuid;
}

std::vector<std::string> resolve_among(
    std::string_view spec, const std::function<std::vector<std::string>()>& candidates) {
  std::error_code ignored;
  if ((spec.starts_with(kUuidPrefix) || spec.starts_with("uuid=")) && !fs::exists(spec, ignored)) {
    const Uuid uuid = uuid_in(spec);
    return add_members({}, spec, candidates(),
                       [&](const raid::ArrayLabel& label) { return label.uuid == uuid; });
  }
  std::vector<std::string> listed = listed_drives(spec);
  if (listed.size() > 1 || !fs::is_block_file(spec, ignored)) {
    return listed;
  }
  const std::optional<raid::MemberLabel> named = peek_at_label(listed.front());
  if (!named) {
    return listed;
  }
  return add_members(listed, spec, candidates(), [&](const raid::ArrayLabel& label) {
    return label.identity == named->array.identity;
  });
}

// Those of `names` that were written apart from the first.
std::vector<std::string> other_half(std::vector<std::string> names) {
  const std::optional<raid::MemberLabel> own =
      names.size() > 1 ? peek_at_label(names.front()) : std::nullopt;
  std::erase_if(names, [&](const std::string& name) {
    const std::optional<raid::MemberLabel> label = own ? peek_at_label(name) : std::nullopt;
    return !label || !raid::written_apart(*own, *label);
  });
  return names;
}

std::unique_ptr<device::BlockDevice> open_drives(std::string_view spec, Clock& clock,
                                                 const device::OpenOptions& options,
                                                 bool degraded) {
  std::vector<std::string> names = resolve_drives(spec);
  // Naming one member, and doing without the rest, is how to choose between a mirror's halves. It
  // comes first, and the others were found by searching.
  if (degraded && names.front() == spec) {
    for (const std::string& name : other_half(names)) {
      log(Severity::kWarning, "{}: was written apart from {}; going on without it", name, spec);
      std::erase(names, name);
    }
  }
  if (names.size() == 1) {
    std::unique_ptr<device::BlockDevice> drive = open_drive(names.front(), clock, options);
    if (!raid::has_label(*drive)) {
      return drive;
    }
    return raid::assemble_array({std::move(drive)}, degraded);
  }
  std::vector<raid::Drive> drives;
  std::vector<std::string> unopened;
  for (const std::string& name : names) {
    try {
      drives.push_back(open_member(name, clock, options));
    } catch (const Error& error) {
      // A drive that is in use or forbidden is not a drive that has died.
      if (error.code() == EBUSY || error.code() == EACCES || error.code() == EPERM ||
          error.code() == EROFS) {
        throw;
      }
      unopened.emplace_back(error.what());
    }
  }
  return raid::assemble_array(drives, degraded, std::move(unopened));
}

}  // namespace

std::unique_ptr<device::BlockDevice> open_member(std::string_view spec, Clock& clock,
                                                 device::OpenOptions options) {
  options.claim = !options.read_only || options.reserve;
  return open_drive(spec, clock, options);
}

void refuse_if_split(std::string_view spec) {
  const std::vector<std::string> names = resolve_drives(spec);
  if (const std::vector<std::string> others = other_half(names); !others.empty()) {
    raid::refuse_halves(names.front(), others.front());
  }
}

bool is_in_use(std::string_view drive) {
  try {
    device::open_file_device(image_path(drive), {.read_only = true, .timeout = {}});
    return false;
  } catch (const Error& error) {
    return error.code() == EBUSY;
  }
}

std::optional<raid::MemberLabel> peek_at_label(std::string_view drive) {
  try {
    return raid::read_label(
        *device::open_file_device(image_path(drive), {.read_only = true, .lock = false}));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<std::string> devices_to_search() {
  const char* chosen = secure_getenv("TRACKLFS_SEARCH");
  if (chosen == nullptr) {
    return block_devices_in("/sys/class/block");
  }
  return split_paths(chosen);
}

std::vector<std::string> listed_drives(std::string_view spec) {
  if (spec.find(',') == std::string_view::npos) {
    return {std::string(spec)};
  }
  std::vector<std::string> drives;
  for (const std::string& drive : split_paths(spec)) {
    if (drive.empty()) {
      fail(EINVAL, "{}: a member's name is empty; remove the stray comma", spec);
    }
    for (const std::string& earlier : drives) {
      if (is_same_file(image_path(earlier), image_path(drive))) {
        fail(EINVAL, "{} and {} are duplicates: they are the same drive; name each member once",
             earlier, drive);
      }
    }
    drives.push_back(drive);
  }
  return drives;
}

bool is_among_drives(std::string_view drive, const std::vector<std::string>& drives) {
  return std::ranges::any_of(drives, [&](const std::string& other) {
    return is_same_file(image_path(drive), image_path(other));
  });
}

std::string absolute_drive(std::string_view spec) {
  const auto absolute = [](const std::string& path) {
    return (fs::current_path() / path).string();
  };
  const auto [model, path] = parse_drive_spec(spec);
  if (model.empty()) {
    return absolute(path);
  }
  const bool is_built_in =
      sim::builtin_model(lower_case(model.substr(0, model.find('+')))).has_value();
  return fmt::format("sim:{}:{}", is_built_in ? model : absolute(model), absolute(path));
}

std::vector<std::string> block_devices_in(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    uint64_t sectors = 0;
    std::ifstream(entry.path() / "size") >> sectors;
    if (sectors > 0 && fs::is_empty(entry.path() / "holders", ignored)) {
      std::string name = entry.path().filename();
      std::ranges::replace(name, '!', '/');  // as in cciss!c0d0
      paths.push_back("/dev/" + name);
    }
  }
  std::ranges::sort(paths);
  return paths;
}

std::vector<std::string> resolve_drives(std::string_view spec) {
  return resolve_among(spec, devices_to_search);
}

std::vector<std::string> resolve_drives(std::string_view spec,
                                        const std::vector<std::string>& candidates) {
  return resolve_among(spec, [&] { return candidates; });
}

std::unique_ptr<device::BlockDevice> open_device(std::string_view spec, Clock& clock,
                                                 const device::OpenOptions& options, bool degraded,
                                                 std::string_view journal_device) {
  std::unique_ptr<device::BlockDevice> device = open_drives(spec, clock, options, degraded);
  open_journal_device(*device, journal_device, clock, options);
  return device;
}

}  // namespace tracklfs::open
