#include "array.hpp"

#include <algorithm>
#include <deque>
#include <mutex>
#include <numeric>
#include <thread>

#include "base/log.hpp"
#include "base/quantity.hpp"
#include "base/random.hpp"
#include "base/uuid.hpp"
#include "cli/interrupt.hpp"
#include "cli/progress_bar.hpp"
#include "journal_target.hpp"
#include "report.hpp"
#include "target.hpp"

namespace tracklfs::mklfs {
namespace {

uint64_t smallest_bytes(const std::deque<Target>& members) {
  const auto size_of = [](const Target& member) { return member.device()->info().size_bytes; };
  return size_of(*std::ranges::min_element(members, {}, size_of));
}

void warn_of_unwise_members(const std::deque<Target>& members) {
  const uint64_t smallest = smallest_bytes(members);
  for (size_t index = 0; index < members.size(); ++index) {
    const device::DeviceInfo& info = members[index].device()->info();
    if (info.size_bytes > smallest + smallest / 10) {
      log(Severity::kWarning, "{}: only about {} of it is used, as much as of the smallest member",
          info.name, format_size(smallest));
    }
    for (size_t earlier = 0; earlier < index && !info.emulated; ++earlier) {
      const device::DeviceInfo& other = members[earlier].device()->info();
      if (info.offset_on_drive != other.offset_on_drive && !info.drive_identity.empty() &&
          info.drive_identity == other.drive_identity) {
        log(Severity::kWarning, "{} and {} lie on one drive, and the array cannot survive its loss",
            other.name, info.name);
      }
    }
  }
}

// Each on a thread of its own. The first to fail stops the others.
std::vector<DriveGeometry> learn_geometries(const std::deque<Target>& members,
                                            const Request& request) {
  static constexpr uint64_t kSteps = 1000;
  cli::ProgressBar bar("Probing");
  std::mutex mutex;
  std::vector<uint64_t> steps(members.size());
  std::exception_ptr failure;
  std::vector<DriveGeometry> geometries(members.size());
  const auto found = [&](size_t index) {
    const auto progress = [&](uint64_t done, uint64_t total) {
      const std::lock_guard lock(mutex);
      steps[index] = static_cast<uint64_t>(kSteps * ratio(done, total));
      return !failure && bar.update(std::reduce(steps.begin(), steps.end()), kSteps * steps.size());
    };
    try {
      geometries[index] = learn_geometry(*members[index].device(), request.geometries[index],
                                         request.probe_time, progress);
    } catch (const std::exception&) {
      const std::lock_guard lock(mutex);
      failure = failure ? failure : std::current_exception();
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(members.size());
  for (size_t index = 0; index < members.size(); ++index) {
    threads.emplace_back(found, index);
  }
  threads.clear();
  if (failure) {
    std::rethrow_exception(failure);
  }
  return geometries;
}

// Takes over what `format` says of the segments and the journal, which are the array's to lay out.
raid::ArrayPlan plan_for(const std::deque<Target>& members,
                         const std::vector<DriveGeometry>& geometries, raid::Level level,
                         lfs::FormatOptions& format) {
  if (!format.uuid) {
    format.uuid = random_uuid(entropy);
  }
  const uint64_t journal_bytes =
      format.journal_bytes.value_or(lfs::default_journal_bytes(smallest_bytes(members)));
  const std::optional<uint64_t> segment_bytes = std::exchange(format.segment_bytes, std::nullopt);
  const uint64_t chunk_bytes =
      divide_up(segment_bytes.value_or(0), level == raid::Level::kMirror ? 1 : members.size() - 1);
  std::vector<raid::NewMember> joining;
  for (size_t index = 0; index < members.size(); ++index) {
    joining.push_back(
        {members[index].device(), segment_bytes ? geom::TrackMap{} : geometries[index].tracks});
  }
  raid::ArrayPlan plan =
      raid::plan_array(joining, {.uuid = *format.uuid,
                                 .mirrored_bytes = byte_offset(lfs::kFixedAreaEnd) + journal_bytes,
                                 .fixed_chunk_bytes = round_up(chunk_bytes, kBlockBytes),
                                 .level = level});
  format.tracks = plan.map.stripes();
  return plan;
}

}  // namespace

void format_array(Request request) {
  std::deque<Target> members;
  for (const std::string& drive : request.drives) {
    raid::require_fit_for_array(*members.emplace_back(drive, request).device());
  }
  JournalTarget journal(request);
  warn_of_unwise_members(members);
  const std::vector<DriveGeometry> geometries = learn_geometries(members, request);
  const raid::ArrayPlan plan = plan_for(members, geometries, request.level, request.format);
  lfs::check_format(plan.info(), request.format);
  cli::fail_if_interrupted();

  cli::ProgressBar formatting("Formatting");
  request.format.progress = formatting.callback();
  std::ranges::for_each(members, &Target::erase);
  const std::unique_ptr<raid::Array> array = raid::create_array(plan);
  lfs::FormatResult result = lfs::format_volume(*array, system_clock(), request.format);
  journal.give_to(*array, result);
  formatting.erase();
  if (const std::optional<size_t> dropped = array->member_set().lacking()) {
    fail(EIO, "{}: failed while it was being formatted; use another drive",
         request.drives[*dropped]);
  }
  compare_commits_with_rotation(*array, result.super, request.drives, geometries);
  if (!request.quiet) {
    print_report(plan, result, geometries);
    journal.print();
  }
}

}  // namespace tracklfs::mklfs
