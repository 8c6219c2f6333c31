#include "daemon/late_drives.hpp"

#include <algorithm>
#include <filesystem>
#include <thread>

#include "base/log.hpp"
#include "base/quantity.hpp"
#include "open/identify.hpp"
#include "open/journal_search.hpp"
#include "open/open_device.hpp"
#include "open/open_drive.hpp"

namespace tracklfs::daemon {
namespace {

constexpr Duration kSearchInterval = std::chrono::milliseconds(500);

bool lacks_a_member(const std::vector<raid::MemberLabel>& labels) {
  const auto epoch_of = [](const raid::MemberLabel& label) { return label.array.epoch; };
  const raid::ArrayLabel& newest = std::ranges::max_element(labels, {}, epoch_of)->array;
  for (size_t index = 0; index < newest.members.size(); ++index) {
    const bool found = std::ranges::any_of(labels, [&](const raid::MemberLabel& label) {
      return label.index == index && label.is_current(newest);
    });
    if (!found && newest.members[index].state != raid::MemberState::kFailed) {
      return true;
    }
  }
  return false;
}

bool lacks_a_drive(const std::string& spec) {
  std::vector<std::string> drives;
  try {
    drives = open::resolve_drives(open::resolve_device(spec));
  } catch (const Error& error) {
    return error.code() == ENOENT;  // waiting cures nothing else, and the mount will report it
  }
  std::vector<raid::MemberLabel> labels;
  bool absent = false;
  for (const std::string& drive : drives) {
    std::error_code ignored;
    absent |= !std::filesystem::exists(open::image_path(drive), ignored);
    if (std::optional<raid::MemberLabel> label = open::peek_at_label(drive)) {
      labels.push_back(std::move(*label));
    }
  }
  return labels.empty() ? absent : lacks_a_member(labels);
}

bool lacks_the_journal(const std::string& spec, const std::string& journal_device) {
  try {
    return open::lacks_journal_device(
        *open::open_device(open::resolve_device(spec), system_clock(),
                           {.read_only = true, .lock = false}, true, open::kNoJournalDevice),
        journal_device);
  } catch (const Error&) {
    return false;  // the mount will report it
  }
}

}  // namespace

void wait_for_drives(const std::string& spec, const std::string& journal_device, Duration timeout) {
  const auto is_incomplete = [&] {
    return lacks_a_drive(spec) || lacks_the_journal(spec, journal_device);
  };
  if (timeout == Duration::zero() || !is_incomplete()) {
    return;
  }
  log(Severity::kInfo, "{}: waiting up to {} for a missing drive", spec, format_duration(timeout));
  const TimePoint deadline = system_clock().now() + timeout;
  do {
    std::this_thread::sleep_for(kSearchInterval);
  } while (is_incomplete() && system_clock().now() < deadline);
}

}  // namespace tracklfs::daemon
