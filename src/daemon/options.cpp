#include "daemon/options.hpp"

#include <libmount.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstring>

#include "base/quantity.hpp"
#include "cli/arguments.hpp"
#include "open/journal_search.hpp"

namespace tracklfs::daemon {
namespace {

using namespace std::literals;

constexpr uint64_t kMaxDefaultReadAheadBytes = 256 * kMiB;
constexpr Duration kMinCommitInterval = 10ms;
constexpr Duration kMaxCommitInterval = 24h;

constexpr unsigned long kAtimeFlags = MS_NOATIME | MS_RELATIME | MS_STRICTATIME;

struct FlagOption {
  std::string_view name;
  unsigned long set;
  unsigned long clear;
};

constexpr auto kFlagOptions = std::to_array<FlagOption>({
    {"ro", MS_RDONLY, 0},
    {"rw", 0, MS_RDONLY},
    {"nosuid", MS_NOSUID, 0},
    {"suid", 0, MS_NOSUID},
    {"nodev", MS_NODEV, 0},
    {"dev", 0, MS_NODEV},
    {"noexec", MS_NOEXEC, 0},
    {"exec", 0, MS_NOEXEC},
    {"sync", MS_SYNCHRONOUS, 0},
    {"async", 0, MS_SYNCHRONOUS},
    {"dirsync", MS_DIRSYNC, 0},
    {"noatime", MS_NOATIME, kAtimeFlags},
    {"atime", 0, MS_NOATIME},
    {"relatime", MS_RELATIME, kAtimeFlags},
    {"norelatime", 0, MS_RELATIME},
    {"strictatime", MS_STRICTATIME, kAtimeFlags},
    {"nostrictatime", 0, MS_STRICTATIME},
    {"nodiratime", MS_NODIRATIME, 0},
    {"diratime", 0, MS_NODIRATIME},
    {"nosymfollow", MS_NOSYMFOLLOW, 0},
    {"symfollow", 0, MS_NOSYMFOLLOW},
    {"remount", MS_REMOUNT, 0},
});

// These are for mount(8) or systemd, are always in effect, or come from the kernel's own list
// on a remount.
constexpr std::array kIgnoredOptions{
    ""sv,         "defaults"sv,   "auto"sv,      "noauto"sv,     "nofail"sv,
    "_netdev"sv,  "user"sv,       "nouser"sv,    "users"sv,      "owner"sv,
    "group"sv,    "comment"sv,    "loop"sv,      "silent"sv,     "loud"sv,
    "lazytime"sv, "nolazytime"sv, "iversion"sv,  "noiversion"sv, "nomand"sv,
    "acl"sv,      "user_xattr"sv, "nodiscard"sv, "seclabel"sv,   "default_permissions"sv,
    "user_id"sv,  "group_id"sv,   "blksize"sv,   "uhelper"sv};

constexpr std::array kKernelOptions{"allow_other"sv, "context"sv, "fscontext"sv, "defcontext"sv,
                                    "rootcontext"sv};

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string lowered(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), [](unsigned char c) { return std::tolower(c); });
  return result;
}

// A comma within double quotes does not count. libmount stops at an option whose quote is never
// closed, so the rest of the list is the last item, and is judged like any other.
std::vector<std::string> split_options(std::string_view list) {
  std::string text(list);
  std::vector<std::string> items;
  char* rest = text.data();
  char* name = nullptr;
  char* value = nullptr;
  size_t name_length = 0;
  size_t value_length = 0;
  while (mnt_optstr_next_option(&rest, &name, &name_length, &value, &value_length) == 0) {
    items.emplace_back(name, value != nullptr ? value + value_length : name + name_length);
  }
  items.emplace_back(rest + std::strspn(rest, ","));
  return items;
}

// True for the first, false for the second.
bool choose_between(std::string_view value, std::string_view first, std::string_view second) {
  if (value != first && value != second) {
    fail(EINVAL, "it must be {} or {}", first, second);
  }
  return value == first;
}

unsigned parse_count(std::string_view value) {
  unsigned count = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), count);
  if (error != std::errc() || end != value.data() + value.size()) {
    fail(EINVAL, "it must be a whole number");
  }
  return count;
}

// Double quotes let it hold a comma.
std::string parse_path(std::string_view value) {
  if (value.size() >= 2 && value.front() == '"' && value.back() == '"') {
    value = value.substr(1, value.size() - 2);
  }
  if (value.empty()) {
    fail(EINVAL, "it must name a device, or be none");
  }
  return std::string(value);
}

lfs::RootReserve parse_root_reserve(std::string_view value) {
  if (!value.ends_with('%')) {
    const uint64_t bytes = parse_size(value);
    if (bytes > 0 && bytes < kMiB) {
      fail(EINVAL, "it must be at least 1 MiB; give a unit, as in 2G or 5%");
    }
    return {.bytes = bytes};
  }
  double percent = 0;
  const auto [end, error] = std::from_chars(&value.front(), &value.back(), percent);
  const bool is_in_range = percent >= 0 && percent <= 100 * lfs::RootReserve::kMaxShare;
  if (error != std::errc() || end != &value.back() || !is_in_range) {
    fail(EINVAL, "it must be a size, or from 0% to {}%", 100 * lfs::RootReserve::kMaxShare);
  }
  return {.share = percent / 100};
}

// False if there is no such option.
bool apply_setting(const std::string& name, const std::string& value, MountOptions& options) {
  if (name == "cache") {
    options.volume.cache_bytes = parse_size(value);
    options.cache_given = true;
    if (options.volume.cache_bytes < lfs::kMinCacheBytes) {
      fail(EINVAL, "it must be at least {}; give a unit, as in cache=256M",
           format_size(lfs::kMinCacheBytes));
    }
  } else if (name == "commit") {
    const Duration interval = parse_duration(value);
    if (interval < kMinCommitInterval || interval > kMaxCommitInterval) {
      fail(EINVAL, "it must be between 10ms and 24h");
    }
    options.volume.commit_interval = interval;
    options.commit_given = true;
  } else if (name == "compress") {
    options.volume.compression = lfs::parse_compression(value);
  } else if (name == "reserve_root") {
    options.volume.root_reserve = parse_root_reserve(value);
  } else if (name == "wait") {
    options.wait = parse_duration(value);
  } else if (name == "nfs") {
    options.sync_nfs = choose_between(value, "sync", "async");
  } else if (name == "journal") {
    options.volume.journal = choose_between(value, "skip", "sequential")
                                 ? journal::JournalMode::kSkip
                                 : journal::JournalMode::kSequential;
  } else if (name == "cleaner") {
    options.cleaner.policy = value;
  } else if (name == "heads") {
    options.cleaner.heads = parse_count(value);
  } else if (name == "fastband") {
    options.cleaner.fast_band = choose_between(value, "on", "off");
  } else if (name == "autodefrag") {
    options.cleaner.auto_defragment = choose_between(value, "on", "off");
  } else {
    return false;
  }
  maintenance::validate(options.cleaner);
  return true;
}

bool apply_switch(const std::string& word, MountOptions& options) {
  if (const auto* flag = std::ranges::find(kFlagOptions, word, &FlagOption::name);
      flag != kFlagOptions.end()) {
    options.flags = (options.flags & ~flag->clear) | flag->set;
  } else if (word == "foreground") {
    options.foreground = true;
  } else if (word == "compress") {
    options.volume.compression = {lfs::Compression::Method::kZstd};
  } else if (word == "degraded") {
    options.degraded = true;
  } else if (word == "norecovery" || word == "noload") {
    options.volume.recover = false;
  } else if (word == "noidmap") {
    options.idmap = false;
  } else {
    return word == "errors=remount-ro";
  }
  return true;
}

bool apply_option(std::string_view item, MountOptions& options) {
  const size_t equals = std::min(item.find('='), item.size());
  const std::string name = lowered(trimmed(item.substr(0, equals)));
  const std::string value = lowered(trimmed(item.substr(std::min(equals + 1, item.size()))));
  if (std::ranges::count(kKernelOptions, name) > 0) {
    options.kernel_options.push_back(name + std::string(item.substr(equals)));
    return true;
  }
  if (name == "journal_device") {
    options.journal_device = parse_path(trimmed(item.substr(std::min(equals + 1, item.size()))));
    return true;
  }
  return name.starts_with("x-") || std::ranges::count(kIgnoredOptions, name) > 0 ||
         apply_switch(lowered(item), options) || apply_setting(name, value, options);
}

lfs::AtimeMode atime_mode_of(const MountOptions& options) {
  if (options.has(MS_NOATIME)) {
    return lfs::AtimeMode::kNever;
  }
  return options.has(MS_STRICTATIME) ? lfs::AtimeMode::kStrict : lfs::AtimeMode::kRelative;
}

}  // namespace

MountOptions parse_mount_options(std::string_view list, bool sloppy, MountOptions options) {
  for (const std::string& item : split_options(list)) {
    try {
      if (!apply_option(trimmed(item), options) && !sloppy) {
        fail(EINVAL, "there is no such option");
      }
    } catch (const Error& error) {
      throw cli::UsageError(fmt::format("option '{}': {}", trimmed(item), error.what()));
    }
  }
  if (!options.volume.recover && !options.has(MS_RDONLY | MS_REMOUNT)) {
    throw cli::UsageError("option 'norecovery': writing would lose what the journal holds; add ro");
  }
  if (!options.volume.recover) {
    options.journal_device = open::kNoJournalDevice;
  }
  options.volume.read_only = options.has(MS_RDONLY);
  options.volume.atime = atime_mode_of(options);
  options.volume.directory_atime = !options.has(MS_NODIRATIME);
  return options;
}

MountOptions sized_for_memory(MountOptions options, uint64_t memory_bytes) {
  if (!options.cache_given) {
    // More than the default would only let more be dirty: what is clean has the idle cache.
    options.volume.cache_bytes = std::clamp(round_down(memory_bytes / 8, kMiB), lfs::kMinCacheBytes,
                                            lfs::kDefaultCacheBytes);
    options.volume.idle_cache_bytes = round_down(memory_bytes / 2, kMiB);
    options.volume.read_ahead_bytes = std::min(memory_bytes / 16, kMaxDefaultReadAheadBytes);
  }
  return options;
}

bool same_tuning(const MountOptions& one, const MountOptions& other) {
  const auto tuning = [](const MountOptions& options) {
    const lfs::VolumeOptions& volume = options.volume;
    const maintenance::CleanerOptions& cleaner = options.cleaner;
    return std::tuple(volume.cache_bytes, options.cache_given, volume.commit_interval,
                      volume.journal, cleaner.policy, cleaner.heads, cleaner.fast_band,
                      cleaner.auto_defragment, options.has(MS_SYNCHRONOUS | MS_DIRSYNC),
                      options.sync_nfs, options.idmap, volume.recover, options.journal_device,
                      volume.root_reserve);
  };
  return tuning(one) == tuning(other);
}

}  // namespace tracklfs::daemon
