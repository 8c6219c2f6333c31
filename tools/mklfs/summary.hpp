#pragma once

#include "lfs/mkfs.hpp"
#include "raid/assembly.hpp"
#include "survey.hpp"

namespace lfs {

// Tells people what was made, and what it will do for them.
void print_summary(const DeviceInfo& device, const FormatResult& result, const Survey& survey);
void print_summary(const ArrayPlan& array, const FormatResult& result,
                   const std::vector<Survey>& surveys);

}  // namespace lfs
