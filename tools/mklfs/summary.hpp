#pragma once

#include "lfs/mkfs.hpp"
#include "survey.hpp"

namespace lfs {

// Tells people what was made, and what it will do for them.
void print_summary(const DeviceInfo& device, const FormatResult& result, const Survey& survey);

}  // namespace lfs
