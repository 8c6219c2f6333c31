#include "lfs/io/read_window.hpp"

#include <algorithm>
#include <utility>

#include "lfs/io/arm_scheduler.hpp"

namespace tracklfs::lfs {

ReadWindow::ReadWindow(ArmScheduler& device, const AheadRequest& wanted)
    : device_(device),
      extent_(wanted.extent.widened_to(device.info().logical_sector_bytes)),
      last_wanted_(wanted.last_wanted.value_or(wanted.extent.end() - 1)) {
  for (const Extent piece : wanted.pieces) {
    if (extent_.contains(piece) && (pieces_.empty() || pieces_.back().extent != piece)) {
      pieces_.push_back({piece, kept_bytes_});
      kept_bytes_ += piece.bytes();
    }
  }
  if (pieces_.empty() || kept_bytes_ >= extent_.bytes()) {
    pieces_.clear();
    kept_bytes_ = extent_.bytes();
  }
}

ReadWindow::~ReadWindow() {
  if (in_flight_) {
    device_.wait(request_);
  }
}

uint64_t ReadWindow::memory_bytes() const {
  return sizeof(*this) + pieces_.size() * sizeof(Piece) + round_up(kept_bytes_, kBlockBytes);
}

std::optional<uint64_t> ReadWindow::offset_of(Extent part) const {
  const auto after = std::ranges::upper_bound(
      pieces_, part.start, {}, [](const Piece& piece) { return piece.extent.start; });
  if (!pieces_.empty() && after == pieces_.begin()) {
    return std::nullopt;
  }
  const Piece piece = pieces_.empty() ? Piece{extent_, 0} : *std::prev(after);
  if (!piece.extent.contains(part)) {
    return std::nullopt;
  }
  return piece.offset + (part.start - piece.extent.start) * kSectorBytes;
}

void ReadWindow::prepare() {
  buffer_ = AlignedBuffer(extent_.bytes());
  request_ = device::IoRequest::read(extent_.start, buffer_.bytes());
}

void ReadWindow::submit(bool is_lone_track) {
  std::call_once(started_, [&] {
    prepare();
    is_lone_track ? device_.submit_track(request_) : device_.submit(request_);
    in_flight_ = true;
  });
}

void ReadWindow::finish() {
  std::call_once(started_, [this] {
    prepare();
    device_.execute(request_);
  });
  std::call_once(finished_, [this] {
    if (std::exchange(in_flight_, false)) {
      device_.wait(request_);
    }
    if (!pieces_.empty()) {
      keep_only_pieces();
    }
  });
}

void ReadWindow::keep_only_pieces() {
  AlignedBuffer kept(kept_bytes_);
  for (const auto& [piece, offset] : pieces_) {
    copy_bytes(
        kept.bytes().subspan(offset, piece.bytes()),
        buffer_.bytes().subspan((piece.start - extent_.start) * kSectorBytes, piece.bytes()));
  }
  buffer_ = std::move(kept);
}

Bytes ReadWindow::bytes(Extent part) {
  finish();
  const std::optional<uint64_t> offset = offset_of(part);
  return request_.error == 0 && offset ? buffer_.bytes().subspan(*offset, part.bytes()) : Bytes();
}

}  // namespace tracklfs::lfs
