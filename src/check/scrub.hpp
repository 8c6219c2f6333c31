#pragma once

#include "check/check.hpp"
#include "lfs/format/scrub_history.hpp"

namespace tracklfs::lfs {
class Volume;
}  // namespace tracklfs::lfs

namespace tracklfs::check {

struct ScrubOptions {
  // What it covers is not read again. All metadata above the files' contents is.
  lfs::ScrubBookmark from{};
  // Told now and then how far the scrub is, for as long as it has found nothing wrong.
  std::function<void(const lfs::ScrubBookmark&)> reached = [](const lfs::ScrubBookmark&) {};
  // May sleep.
  std::function<void()> between_reads = [] {};
};

// Reads every block in use from the disk itself, and names what is damaged. The volume may be in
// use. A scrub of everything replaces the volume's count of damaged blocks; one that is stopped
// throws EINTR. Progress counts blocks.
CheckReport scrub_volume(lfs::Volume& volume, const Progress& progress = {},
                         const PartialVisitor& visit_partials = {},
                         const ScrubOptions& options = {});

}  // namespace tracklfs::check
