#include "control/scrub_run.hpp"

#include <algorithm>
#include <atomic>

#include "check/scrub.hpp"
#include "check/scrub_history.hpp"
#include "check/scrub_pacer.hpp"

namespace tracklfs::control {
namespace {

// What was checked longer ago is due again.
constexpr int64_t kBookmarkLifeSeconds = int64_t{30} * 24 * 3600;
// A crash costs a scrub no more than about this.
constexpr Duration kBookmarkInterval = std::chrono::minutes(5);

// In this process, which has one volume.
std::atomic<unsigned> running_scrubs = 0;

struct RunningScrub {
  RunningScrub() { ++running_scrubs; }
  RunningScrub(const RunningScrub&) = delete;
  RunningScrub& operator=(const RunningScrub&) = delete;
  ~RunningScrub() { --running_scrubs; }
};

void store_scrub_state(lfs::Volume& volume) {
  const std::lock_guard still_writable(volume.upkeep_mutex());
  if (volume.is_writable() && !volume.health().failed()) {
    volume.checkpoint(lfs::CheckpointReason::kRequest);
  }
}

// Damage that has been met may lie before the bookmark, and the scrub is to name it.
lfs::ScrubBookmark bookmark_to_resume(lfs::Volume& volume) {
  const lfs::ScrubBookmark bookmark = check::scrub_history(volume).unfinished;
  const bool is_recent =
      bookmark.saved_seconds.value() >= volume.clock().calendar().seconds - kBookmarkLifeSeconds;
  return is_recent && volume.health().damaged_blocks() == 0 ? bookmark : lfs::ScrubBookmark{};
}

check::CheckReport scrub_from(const lfs::ScrubBookmark& bookmark, const AdminRequest& request,
                              raid::ParityScrub& parity) {
  lfs::Volume& volume = request.volume();
  Clock& clock = volume.clock();
  check::ScrubPacer pacer(
      clock, [&] { return std::max(volume.last_change(), volume.last_device_read()); });
  TimePoint stored = clock.now();
  check::ScrubOptions options{.from = bookmark};
  options.reached = [&](lfs::ScrubBookmark reached) {
    if (parity.wrong_rows() > 0) {
      return;  // they are repaired only at the end, so the next scrub must meet them again
    }
    reached.saved_seconds = clock.calendar().seconds;
    check::note_scrub_bookmark(volume, reached);
    if (clock.now() >= stored + kBookmarkInterval) {
      store_scrub_state(volume);
      stored = clock.now();
    }
  };
  if (request.mounted && !request.arguments.value("full_speed", false)) {
    options.between_reads = [&] { pacer.give_way(); };
  }
  try {
    return check::scrub_volume(volume, request.progress, parity.checker(), options);
  } catch (const Error&) {
    store_scrub_state(volume);
    throw;
  }
}

uint32_t capped_count(uint64_t count) {
  return static_cast<uint32_t>(std::min<uint64_t>(count, UINT32_MAX));
}

}  // namespace

ScrubPass run_scrub_pass(const AdminRequest& request, raid::ParityScrub& parity) {
  const RunningScrub running;
  lfs::Volume& volume = request.volume();
  const lfs::ScrubBookmark bookmark =
      request.arguments.value("restart", false) ? lfs::ScrubBookmark{} : bookmark_to_resume(volume);
  if (bookmark.saved_seconds != 0) {
    check::CheckReport report = scrub_from(bookmark, request, parity);
    // A row may be wrong for a block that was passed over. New parity would make that rot final.
    if (parity.wrong_rows() == 0) {
      return {std::move(report), true};
    }
  }
  check::note_scrub_bookmark(volume, {});
  return {scrub_from({}, request, parity)};
}

void remember_scrub(lfs::Volume& volume, const check::CheckReport& report,
                    uint64_t repaired_blocks) {
  check::note_finished_scrub(volume, {.finished_seconds = volume.clock().calendar().seconds,
                                      .checked_blocks = report.stored_blocks,
                                      .findings = capped_count(report.findings.size()),
                                      .repaired_blocks = capped_count(repaired_blocks)});
  store_scrub_state(volume);
}

Json scrub_status(lfs::Volume& volume) {
  const lfs::ScrubHistory history = check::scrub_history(volume);
  Json status{
      {"last_scrub", nullptr}, {"unfinished_scrub", nullptr}, {"scrubbing", running_scrubs > 0}};
  if (history.finished_seconds != 0) {
    status["last_scrub"] = {{"finished_seconds", history.finished_seconds.value()},
                            {"checked_bytes", history.checked_blocks * kBlockBytes},
                            {"findings", history.findings.value()},
                            {"repaired_blocks", history.repaired_blocks.value()}};
  }
  if (const lfs::ScrubBookmark& bookmark = history.unfinished; bookmark.saved_seconds != 0) {
    status["unfinished_scrub"] = {{"saved_seconds", bookmark.saved_seconds.value()},
                                  {"checked_bytes", bookmark.checked_blocks * kBlockBytes}};
  }
  return status;
}

}  // namespace tracklfs::control
