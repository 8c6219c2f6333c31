#pragma once

#include <optional>
#include <string>

#include "cli/mounted.hpp"
#include "cli/scratch_folder.hpp"
#include "device/loop_device.hpp"
#include "lfsbench/compare/settings.hpp"

namespace tracklfs::bench {

// Where scratch images are kept.
std::string scratch_place(const CompareSettings& settings);

// A loop device on a scratch image, with the served drive between them if a model was chosen.
class ScratchDrive {
 public:
  explicit ScratchDrive(const CompareSettings& settings);

  const std::string& path() const { return loop_->path(); }

 private:
  cli::ScratchFolder folder_;
  std::optional<cli::Mounted> server_;
  std::optional<device::LoopDevice> loop_;
};

}  // namespace tracklfs::bench
