#include "raid/member_copier.hpp"

#include <algorithm>

#include "raid/copies.hpp"

namespace tracklfs::raid {
namespace {

// Both are for each drive.
constexpr uint64_t kPieceBytes = kMiB;
constexpr uint64_t kQueuedBytes = 4 * kMiB;
// Drives queue no more than 32 commands.
constexpr size_t kQueuedPieces = 16;

}  // namespace

void MemberCopier::Transfer::submit() {
  batch.submit();
  in_flight = true;
}

void MemberCopier::Transfer::wait() {
  if (std::exchange(in_flight, false)) {
    batch.wait();
  }
}

bool MemberCopier::is_full(const Transfers& transfers) {
  uint64_t bytes = 0;
  for (const Transfer& transfer : transfers) {
    bytes += transfer.data.size();
  }
  return bytes >= kQueuedBytes || transfers.size() >= kQueuedPieces;
}

bool MemberCopier::has_parity(Extent piece) const {
  return !array_.is_mirror() && piece.start >= array_.map().start();
}

Extent MemberCopier::first_piece(Extent extent) const {
  const StripeMap& map = array_.map();
  if (extent.start < map.start() || map.is_identity()) {
    return {extent.start, std::min(extent.sectors, kPieceBytes / kSectorBytes)};
  }
  const Sector end = std::min({extent.end(), map.stripe_at(extent.start).extent.end(),
                               extent.start + kPieceBytes / kBlockBytes * map.row_sectors()});
  return {extent.start, end - extent.start};
}

size_t MemberCopier::copy(std::span<const Extent> pieces,
                          const std::function<bool()>& should_stop) {
  const auto hold =
      array_.hold_writes({pieces.front().start, pieces.back().end() - pieces.front().start});
  Transfers reads;
  Transfers writes;
  size_t begun = 0;
  while (true) {
    while (begun < pieces.size() && !is_full(reads) && (begun == 0 || !should_stop())) {
      start_reading(reads.emplace_back(), pieces[begun++]);
    }
    if (reads.empty()) {
      break;
    }
    finish_reading(reads.front());
    for (; is_full(writes); writes.pop_front()) {
      finish_writing(writes.front());
    }
    start_writing(writes.emplace_back(), reads.front());
    reads.pop_front();
  }
  for (; !writes.empty(); writes.pop_front()) {
    finish_writing(writes.front());
  }
  return begun;
}

void MemberCopier::flush() {
  Transfer flush;
  flush.batch.add(member_, drive_, device::IoRequest::flush());
  flush.submit();
  finish_writing(flush);
}

void MemberCopier::start_reading(Transfer& read, Extent piece) {
  read.extent = piece;
  const Drive own = member_set_.readable(member_);
  if (!has_parity(piece)) {
    read.data = AlignedBuffer(piece.bytes());
    for (size_t step = 0; step < member_set_.size() && read.batch.parts().empty(); ++step) {
      const size_t source = (member_ + step) % member_set_.size();
      add_for_copy(read.batch, member_set_, source, member_set_.readable(source),
                   device::IoRequest::read(piece.start, read.data.bytes()));
    }
  } else {
    RowGrid& grid = read.grid.emplace(array_.map(), piece);
    read.data = AlignedBuffer(grid.rows() * kBlockBytes);
    read.derived = !own;
    read.batch.add(member_, own,
                   device::IoRequest::read(grid.start_on(member_), read.data.bytes()));
    for (size_t source = 0; read.derived && source < member_set_.size(); ++source) {
      read.batch.add(source, member_set_.readable(source),
                     device::IoRequest::read(grid.start_on(source), grid.column(source)));
    }
  }
  read.submit();
}

void MemberCopier::finish_reading(Transfer& read) {
  read.wait();
  const size_t needed_parts = read.derived ? member_set_.size() - 1 : 1;
  if (!read.batch.succeeded() || read.batch.parts().size() < needed_parts) {
    if (const uint64_t lost = read_around_errors(read); lost > 0) {
      require_survivors();
      lost_blocks_ += lost;
    }
  } else if (read.derived) {
    read.grid->derive(member_);
    copy_bytes(read.data.bytes(), read.grid->column(member_));
  }
}

// Returns how many blocks cannot be had.
uint64_t MemberCopier::read_around_errors(Transfer& read) {
  if (!read.grid) {
    return Copies(member_set_, read.extent).piece_together(read.data.bytes());
  }
  RowGrid& grid = *read.grid;
  grid.load(member_set_);
  copy_bytes(read.data.bytes(), grid.column(member_));
  uint64_t lost = 0;
  for (uint64_t row = 0; row < grid.rows(); ++row) {
    lost += grid.was_read(member_, row) || grid.is_known(row) ? 0 : 1;
  }
  return lost;
}

void MemberCopier::start_writing(Transfer& write, Transfer& read) {
  write.data = std::move(read.data);
  if (read.grid) {
    write.batch.add(member_, drive_,
                    device::IoRequest::write(read.grid->start_on(member_), write.data.bytes()));
  } else {
    add_for_copy(write.batch, member_set_, member_, drive_,
                 device::IoRequest::write(read.extent.start, write.data.bytes()));
  }
  write.submit();
}

void MemberCopier::finish_writing(Transfer& write) {
  write.wait();
  if (!member_set_.record_results(write.batch) ||
      std::ranges::count(member_set_.writers(member_), drive_) == 0) {
    fail(EIO, "{}: failed during the rebuild; use another drive", drive_->info().name);
  }
  written_bytes_ += write.data.size();
}

// A bad sector costs its row. A drive that has gone may come back, so nothing is given up.
void MemberCopier::require_survivors() {
  for (size_t member = 0; member < member_set_.size(); ++member) {
    const Drive drive = member_set_.readable(member);
    if (drive && !has_label(*drive)) {
      fail(EIO, "{}: has stopped answering; reconnect it, and start the rebuild again",
           drive->info().name);
    }
  }
}

}  // namespace tracklfs::raid
