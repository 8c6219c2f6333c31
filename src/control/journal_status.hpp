// How a volume's journal device is doing.
#pragma once

#include <optional>
#include <string>

#include "lfs/volume.hpp"

namespace tracklfs::control {

// Why the journal device that the volume was opened with takes no commits, if that is so. It sends
// no request, so a sleeping drive stays asleep.
inline std::optional<std::string> journal_device_failure(const lfs::Volume& volume) {
  const lfs::JournalHome& home = volume.journal_home();
  if (const std::string failure = volume.journal_failure(); !failure.empty()) {
    return "the journal device has failed, so every fsync takes a checkpoint: " + failure;
  }
  if (home.is_on_own_drive() && !home.device().is_attached()) {
    return fmt::format("the journal device {} has been disconnected", home.device().info().name);
  }
  return std::nullopt;
}

}  // namespace tracklfs::control
