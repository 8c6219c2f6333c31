#pragma once

#include <string>

#include "journal/journal.hpp"

namespace lfs {

// What timing a drive showed, for people: whole lines of a label and a value, the verdict last.
std::string describe(const Calibration& calibration);

}  // namespace lfs
