#include "journal/verdict.hpp"

#include <fmt/format.h>

#include "base/log.hpp"
#include "base/quantity.hpp"
#include "journal/skip_model.hpp"

namespace tracklfs::journal {
namespace {

std::string commit_figures(Duration commit) {
  const double seconds = to_seconds(std::max<Duration>(commit, std::chrono::microseconds(1)));
  return fmt::format("{} a 4 KiB commit, {:.0f} a second", format_duration(commit), 1 / seconds);
}

}  // namespace

std::string_view verdict_key(Verdict verdict) {
  switch (verdict) {
    case Verdict::kSkippingPays:
      return "pays";
    case Verdict::kNoRotation:
      return "no_rotation";
    case Verdict::kCacheHidesRotation:
      return "cache_hides_rotation";
    case Verdict::kNoBetterPlace:
      return "no_better_place";
    case Verdict::kTooNoisy:
      return "too_noisy";
    default:
      return "cannot_judge";
  }
}

std::string verdict_text(const Calibration& calibration) {
  switch (calibration.verdict) {
    case Verdict::kSkippingPays:
      return fmt::format(
          "skipping pays: commits are {:.1f} times as fast{}",
          ratio(calibration.sequential_commit.count(), calibration.skipped_commit.count()),
          calibration.noisy ? ", by noisy timings" : "");
    case Verdict::kNoRotation:
      return "skipping gains nothing: commits wait for no rotation";
    case Verdict::kCacheHidesRotation:
      return "skipping gains nothing: a cache in the drive hides any rotation";
    case Verdict::kNoBetterPlace:
      return "skipping gains nothing: the drive rotates, but no better place was found for a "
             "commit";
    case Verdict::kTooNoisy:
      return "too noisy to tell whether skipping pays: the drive or the processors seem busy";
    default:
      return "cannot judge whether skipping pays: these timings say nothing of a drive's rotation";
  }
}

std::string describe(const Calibration& calibration) {
  std::string text;
  const auto add_line = [&](std::string_view label, const std::string& value) {
    text += fmt::format("{:<14}{}\n", label, value);
  };
  if (calibration.revolution > Duration{}) {
    add_line("Revolution", fmt::format("{} ({:.0f} rpm)", format_duration(calibration.revolution),
                                       60 / to_seconds(calibration.revolution)));
  }
  add_line("In sequence", commit_figures(calibration.sequential_commit));
  if (calibration.verdict != Verdict::kTooNoisy && calibration.verdict != Verdict::kCannotJudge) {
    add_line("With skipping", commit_figures(calibration.skipped_commit));
  }
  add_line("Verdict", verdict_text(calibration));
  return text;
}

void warn_of_cached_commits(std::string_view drive, const Calibration& calibration) {
  if (calibration.sequential_commit < SkipModel::kMinRevolution) {
    log(Severity::kWarning,
        "{}: fsync may not be safe: the drive rotates, yet a durable write takes only {}, so a "
        "cache answers for it, as behind some USB bridges. Unless that cache survives a power cut, "
        "switch it off (hdparm -W0) or connect the drive another way",
        drive, format_duration(calibration.sequential_commit));
  }
}

}  // namespace tracklfs::journal
