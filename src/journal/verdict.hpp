#pragma once

#include <string>
#include <string_view>

#include "journal/journal.hpp"

namespace tracklfs::journal {

// For programs: "pays", "too_noisy" and so on.
std::string_view verdict_key(Verdict verdict);
// For people: one sentence, without its full stop.
std::string verdict_text(const Calibration& calibration);

// What timing a drive showed, for people: whole lines of a label and a value, the verdict last.
std::string describe(const Calibration& calibration);

// Warns if a drive that is known to rotate finished durable writes too soon to have reached its
// platters.
void warn_of_cached_commits(std::string_view drive, const Calibration& calibration);

}  // namespace tracklfs::journal
