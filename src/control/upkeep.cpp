// The commands that change a volume.
#include "control/handlers.hpp"
#include "maintenance/align.hpp"
#include "maintenance/defragment.hpp"
#include "maintenance/housekeeper.hpp"

namespace tracklfs::control {

Json handle_clean(const AdminRequest& request) {
  const cleaner::CleanResult result = request.housekeeper().cleaner().clean(
      request.arguments.at("most_utilisation"), request.progress);
  return {{"cleaned_segments", result.cleaned_segments},
          {"moved_bytes", result.moved_bytes},
          {"free_bytes", result.free_bytes}};
}

Json handle_defrag(const AdminRequest& request) {
  const InodeNumber top = requested_file(request);
  if (lfs::snapshot_of(top) != 0) {
    fail(EROFS, "{}: snapshots are read-only; defragment the live file, or copy this one",
         request.volume().names().path_of(top));
  }
  const maintenance::DefragmentResult result = maintenance::defragment(
      request.volume(), request.housekeeper().cleaner(), top, request.progress);
  return {{"files", result.files}, {"moved_bytes", result.moved_bytes}};
}

Json handle_align(const AdminRequest& request) {
  const maintenance::AlignOptions options{
      .budget = Duration(request.arguments.at("nanoseconds").get<int64_t>()),
      .progress = request.progress};
  const maintenance::AlignResult result =
      maintenance::align_segments(request.volume(), request.housekeeper().cleaner(), options);
  const lfs::Totals totals = request.volume().totals();
  return {
      {"rotating", result.rotating},
      {"doubt", result.doubt == geom::Doubt::kNone ? Json() : Json(geom::doubt_key(result.doubt))},
      {"complete", result.complete},
      {"newly_aligned_bytes", result.aligned_bytes},
      {"unmapped_bytes", result.unmapped_bytes},
      {"aligned_share", ratio(totals.aligned_sectors.value(), totals.segment_sectors.value())}};
}

}  // namespace tracklfs::control
