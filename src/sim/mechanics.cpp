#include "sim/mechanics.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tracklfs::sim {
namespace {

// The spindle's speed swings about its mean with this period.
constexpr double kDriftCycleSeconds = 40;
constexpr double kDriftRadiansPerSecond = 2 * std::numbers::pi / kDriftCycleSeconds;

// Times are whole nanoseconds, so a sector that is due right now may seem just missed.
constexpr double kRoundingRevolutions = 2e-5;

}  // namespace

Mechanics::Mechanics(DriveModel model, uint64_t sectors)
    : model_(std::move(model)), layout_(model_) {
  model_.track_table = {};
  if (model_.scaled && sectors > 0 && sectors < layout_.sectors()) {
    layout_.thin_out(sectors);
  }
}

double Mechanics::angle_at(TimePoint time) const {
  double seconds = to_seconds(time.time_since_epoch());
  if (model_.drift_ppm > 0) {
    seconds += model_.drift_ppm * 1e-6 * std::sin(kDriftRadiansPerSecond * seconds) /
               kDriftRadiansPerSecond;
  }
  const double revolutions = seconds * model_.rpm / 60;
  return revolutions - std::floor(revolutions);
}

Duration Mechanics::turning(TimePoint from, double revolutions) const {
  double rpm = model_.rpm;
  if (model_.drift_ppm > 0) {
    const double seconds = to_seconds(from.time_since_epoch());
    rpm *= 1 + model_.drift_ppm * 1e-6 * std::cos(kDriftRadiansPerSecond * seconds);
  }
  return from_seconds(revolutions * 60 / rpm);
}

Duration Mechanics::move_time(const Arm& from, const PhysicalTrack& track) const {
  return std::max(model_.seek_time(std::abs(track.cylinder - from.cylinder)),
                  track.head == from.head ? Duration{} : model_.head_switch);
}

TimePoint Mechanics::arrival_to_write(const Arm& from, TimePoint start,
                                      const PhysicalTrack& track) const {
  const Duration move = move_time(from, track);
  return start + move + (move > Duration{} ? model_.write_settle : Duration{});
}

Extent Mechanics::whole_physical_sectors(Extent extent) const {
  return extent.widened_to(model_.physical_sector_bytes);
}

MediaAccess Mechanics::read(const Arm& from, TimePoint start, Extent extent) const {
  return transfer(from, start, whole_physical_sectors(extent), {}, start);
}

MediaAccess Mechanics::write(const Arm& from, TimePoint start, Extent extent,
                             TimePoint buffered) const {
  const Extent whole = whole_physical_sectors(extent);
  if (whole == extent) {
    return transfer(from, start, whole, model_.write_settle, buffered);
  }
  // Part of a physical sector can be changed only by reading it first.
  const MediaAccess old = read(from, start, whole);
  MediaAccess access = transfer(old.arm, old.arm.free, whole, model_.write_settle, buffered);
  access.seek += old.seek;
  access.rotation += old.rotation + old.transfer;
  return access;
}

MediaAccess Mechanics::transfer(const Arm& from, TimePoint start, Extent extent, Duration settle,
                                TimePoint buffered) const {
  MediaAccess access{.arm = from, .first_sector = TimePoint::max()};
  for (TimePoint time = start; extent.sectors > 0; time = access.arm.free) {
    const auto [track, piece] = layout_.first_piece(extent);
    // The skew is made to cover the step to the next track, settling included.
    const bool follows = piece.start == access.arm.next;
    const bool streams = follows && access.arm.in_order && time == access.arm.free;
    Duration move = move_time(access.arm, track);
    move += move > Duration{} && !follows ? settle : Duration{};
    access.seek += move;

    const bool may_reorder = model_.zero_latency && !streams;
    transfer_piece(access, track, piece, time + move, may_reorder && buffered <= time + move);
    if (may_reorder && buffered > time + move) {
      // Writing out of order has to wait for the data, and pays only if it then ends sooner.
      MediaAccess waited = access;
      transfer_piece(waited, track, piece, buffered, true);
      if (waited.arm.free < access.arm.free) {
        access.rotation -= access.arm.free - waited.arm.free;
        access.arm = waited.arm;
      }
    }
    extent = {piece.end(), extent.sectors - piece.sectors};
  }
  return access;
}

void Mechanics::transfer_piece(MediaAccess& access, const PhysicalTrack& track, Extent piece,
                               TimePoint arrival, bool may_reorder) const {
  const double begin = track.angle_of(piece.start);
  const double length = track.angle_of(piece.end() - 1) + ratio(1, track.slots) - begin;
  double wait = begin - angle_at(arrival) + kRoundingRevolutions;
  wait -= std::floor(wait) + kRoundingRevolutions;

  // A head that arrives amid the sectors takes them as they come, from the next whole one.
  const double slot = ratio(model_.physical_sector_bytes / kSectorBytes, track.slots);
  const double missed = std::ceil((1 - wait) / slot) * slot;
  const bool reorders = may_reorder && missed < length - slot / 2;
  const TimePoint end = arrival + turning(arrival, wait + (reorders ? missed : length));
  const Duration moving_data = turning(arrival, length);
  const TimePoint first_sector = reorders ? arrival : end - moving_data;

  access.first_sector = std::min(access.first_sector, first_sector);
  access.transfer += moving_data;
  access.rotation += end - arrival - moving_data;
  // The bus carries sectors in order, so what was read out of order is sent afterwards.
  const TimePoint sending = std::max(access.delivered, reorders ? end : first_sector);
  access.delivered = std::max(end, sending + model_.bus_time(piece.sectors));
  access.arm = {track.cylinder, track.head, end, piece.end(), !reorders};
}

Arm Mechanics::read_ahead(Arm from, Sector limit, TimePoint deadline) const {
  const uint64_t unit = model_.physical_sector_bytes / kSectorBytes;
  limit = std::min(limit, Sector{layout_.sectors()});
  while (from.next < limit && from.free < deadline) {
    Extent piece = layout_.first_piece({from.next, limit - from.next}).second;
    from.in_order = true;
    const MediaAccess access = read(from, from.free, piece);
    if (access.arm.free > deadline) {
      const double share = to_seconds(deadline - access.first_sector) / to_seconds(access.transfer);
      piece.sectors = round_down(
          static_cast<uint64_t>(std::max(share, 0.0) * static_cast<double>(piece.sectors)), unit);
      return piece.sectors == 0 ? from : read(from, from.free, piece).arm;
    }
    from = access.arm;
  }
  return from;
}

}  // namespace tracklfs::sim
