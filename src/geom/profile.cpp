#include "geom/profile.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <memory>

#include "base/quantity.hpp"
#include "base/settings.hpp"

namespace tracklfs::geom {
namespace {

constexpr std::string_view kProfileKey = "tracklfs_profile";
constexpr uint64_t kProfileVersion = 1;
constexpr uint64_t kMaxProfileBytes = kSectorBytes << 48;
constexpr uint64_t kMaxTrackBytes = kGiB;

uint64_t sectors_in(const Setting& setting, uint64_t min_bytes, uint64_t max_bytes) {
  const uint64_t bytes = setting.whole_number(min_bytes, max_bytes);
  if (bytes % kSectorBytes != 0) {
    setting.reject(fmt::format("{} bytes is not a whole number of sectors", bytes));
  }
  return bytes / kSectorBytes;
}

void add_tracks(DiskProfile& profile, const Setting& setting) {
  const std::vector<Setting> words = setting.words(3, 3);
  const TrackRun run{{sectors_in(words[0], 0, kMaxProfileBytes)},
                     sectors_in(words[1], kSectorBytes, kMaxTrackBytes),
                     words[2].whole_number(1, UINT32_MAX)};
  if (!profile.tracks.empty() && run.start < profile.tracks.runs().back().extent().end()) {
    setting.reject("these tracks do not lie after those of the line before");
  }
  if (run.extent().end().value > profile.device.sectors) {
    setting.reject("these tracks reach beyond the device");
  }
  profile.tracks.append(run);
}

// The settings that a profile has once.
class ProfileHeader {
 public:
  ProfileHeader(const std::vector<Setting>& settings, std::string_view origin) : origin_(origin) {
    for (const Setting& setting : settings) {
      if (setting.key != "tracks" && !by_key_.emplace(setting.key, &setting).second) {
        setting.reject("is given twice; remove one");
      }
    }
  }

  const Setting* find(std::string_view key) const {
    const auto found = by_key_.find(key);
    return found == by_key_.end() ? nullptr : found->second;
  }

  const Setting& at(std::string_view key) const {
    const Setting* setting = find(key);
    if (setting == nullptr) {
      fail(EINVAL, "{}: the {} line is missing, so the profile is cut short or damaged; probe anew",
           origin_, key);
    }
    return *setting;
  }

 private:
  std::string_view origin_;
  std::map<std::string_view, const Setting*> by_key_;
};

std::vector<Setting> profile_settings(std::string_view text, std::string_view origin) {
  const std::vector<TextLine> lines = split_lines(text, origin);
  if (lines.empty() || !lower_case(lines.front().text).starts_with("tracklfs")) {
    fail(EINVAL, "{}: not a profile, which begins with '{} = {}'; lfsdisk probe -o makes one",
         origin, kProfileKey, kProfileVersion);
  }
  const Setting version = parse_setting(lines.front());
  if (version.whole_number(1, UINT32_MAX) != kProfileVersion) {
    version.reject("this version is newer than the program; upgrade it, or probe anew");
  }
  std::vector<Setting> settings(lines.size());
  std::ranges::transform(lines, settings.begin(), parse_setting);
  return settings;
}

// The whole tracks that lie in `part`, counted from its start.
TrackMap tracks_within(const DiskProfile& profile, Extent part) {
  TrackMap inside;
  for (TrackRun run : profile.tracks.runs()) {
    run.start += profile.device.start.value;
    if (!run.extent().overlaps(part)) {
      continue;
    }
    const uint64_t first =
        divide_up(std::max(part.start, run.start) - run.start, run.track_sectors);
    const uint64_t end = std::min(run.tracks, (part.end() - run.start) / run.track_sectors);
    if (first < end) {
      inside.append(
          TrackRun{{run.track(first).start - part.start}, run.track_sectors, end - first});
    }
  }
  return inside;
}

// The identity as it is after a trip through the file.
std::string storable_identity(std::string identity) {
  std::ranges::replace_if(
      identity, [](char letter) { return letter < ' ' || letter > '~' || letter == '#'; }, '?');
  return identity;
}

}  // namespace

std::string format_profile(const DiskProfile& profile) {
  std::string text = fmt::format(
      "{} = {}\ndrive = \"{}\"\ndevice_offset = {}\ndevice_bytes = {}\nrotating = {}\n",
      kProfileKey, kProfileVersion, storable_identity(profile.drive_identity),
      byte_offset(profile.device.start), profile.device.bytes(), profile.rotating ? "yes" : "no");
  text += fmt::format("revolution_ns = {}\n", profile.revolution.count());
  if (profile.zero_latency) {
    text += fmt::format("zero_latency = {}\n", *profile.zero_latency ? "yes" : "no");
  }
  text += fmt::format("probed_bytes = {}\n", byte_offset(profile.probed_to));
  text += "# The first track's offset, the bytes in a track, and how many follow one another\n";
  for (const TrackRun& run : profile.tracks.runs()) {
    text += fmt::format("tracks = {} {} {}\n", byte_offset(run.start),
                        run.track_sectors * kSectorBytes, run.tracks);
  }
  return text + fmt::format("track_count = {}\n", profile.tracks.track_count());
}

// Unknown keys are passed over, so that later releases can add some.
DiskProfile parse_profile(std::string_view text, std::string_view origin) {
  const std::vector<Setting> settings = profile_settings(text, origin);
  const ProfileHeader header(settings, origin);
  DiskProfile profile;
  profile.drive_identity = header.at("drive").value;
  profile.device = {{sectors_in(header.at("device_offset"), 0, kMaxProfileBytes)},
                    sectors_in(header.at("device_bytes"), 0, kMaxProfileBytes)};
  profile.rotating = header.at("rotating").flag();
  profile.revolution = Duration(header.at("revolution_ns").whole_number(0, 1'000'000'000));
  if (const Setting* zero_latency = header.find("zero_latency")) {
    profile.zero_latency = zero_latency->flag();
  }
  profile.probed_to = {sectors_in(header.at("probed_bytes"), 0, profile.device.bytes())};
  for (const Setting& setting : settings) {
    if (setting.key == "tracks") {
      add_tracks(profile, setting);
    }
  }
  const Setting& count = header.at("track_count");
  if (count.whole_number(0, UINT64_MAX) != profile.tracks.track_count()) {
    count.reject(
        fmt::format("the profile lists {} tracks, so lines are lost or changed; probe anew",
                    profile.tracks.track_count()));
  }
  if (!profile.tracks.empty() && profile.tracks.runs().back().extent().end() > profile.probed_to) {
    header.at("probed_bytes").reject("is less than the end of the last track");
  }
  return profile;
}

DiskProfile fit_profile(const DiskProfile& profile, const device::DeviceInfo& device,
                        std::string_view origin) {
  const Extent part{device.offset_on_drive, device.whole().sectors};
  const std::string identity = storable_identity(device.drive_identity);
  if (lower_case(storable_identity(profile.drive_identity)) != lower_case(identity)) {
    fail(EINVAL, "{}: a profile of the drive '{}', but {} is '{}'; probe that drive itself", origin,
         profile.drive_identity, device.name, identity);
  }
  // Without a name to go by, only the same device or a partition of it is taken for that drive.
  const bool is_partition = part.start > Sector{0} && profile.device.contains(part);
  if (identity.empty() && part != profile.device && !is_partition) {
    fail(EINVAL, "{}: a profile of a device of {}, but {} has {}; probe that device itself", origin,
         format_size(profile.device.bytes()), device.name, format_size(part.bytes()));
  }
  if (!part.overlaps(profile.device)) {
    fail(EINVAL, "{}: a profile of another part of the drive than {}; probe that part itself",
         origin, device.name);
  }
  DiskProfile fitted = profile;
  fitted.drive_identity = device.drive_identity;
  fitted.device = part;
  fitted.tracks = tracks_within(profile, part);
  const Sector reached = profile.device.start + profile.probed_to.value;
  fitted.probed_to = {std::clamp(reached, part.start, part.end()) - part.start};
  return fitted;
}

DiskProfile load_profile(const std::string& path, const device::DeviceInfo& device) {
  return fit_profile(parse_profile(read_text_file(path), path), device, path);
}

void save_profile(const DiskProfile& profile, const std::string& path) {
  const std::string text = format_profile(profile);
  const std::string draft = fmt::format("{}.{}.new", path, getpid());
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(draft.c_str(), "wxe"), std::fclose);
  if (!file) {
    fail_errno("{}: cannot write the profile", path);
  }
  if (std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() ||
      std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0 ||
      std::rename(draft.c_str(), path.c_str()) != 0) {
    const int code = errno;
    unlink(draft.c_str());
    fail(code, "{}: cannot write the profile: {}", path, error_text(code));
  }
}

}  // namespace tracklfs::geom
