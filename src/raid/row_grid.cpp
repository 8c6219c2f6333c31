#include "raid/row_grid.hpp"

#include <isa-l/raid.h>

#include <algorithm>

namespace tracklfs::raid {

RowGrid::RowGrid(const StripeMap& map, Extent extent)
    : map_(&map),
      stripe_(map.stripe_at(extent.start)),
      extent_{extent.start, std::min(extent.end(), stripe_.extent.end()) - extent.start},
      first_row_((extent_.start - stripe_.extent.start) / map.row_sectors()),
      rows_(divide_up(extent_.end() - stripe_.extent.start, map.row_sectors()) - first_row_),
      columns_(map.members()) {}

template <typename Visit>
void RowGrid::for_each_piece(Visit visit) const {
  const uint64_t data_columns = map_->members() - 1;
  const uint64_t start = (extent_.start - stripe_.extent.start) * kSectorBytes;
  for (uint64_t done = 0; done < extent_.bytes();) {
    const uint64_t block = (start + done) / kBlockBytes;
    const uint64_t offset = (start + done) % kBlockBytes;
    const uint64_t bytes = std::min(kBlockBytes - offset, extent_.bytes() - done);
    visit(Piece{map_->data_member(stripe_, block % data_columns), block / data_columns - first_row_,
                offset, done, bytes});
    done += bytes;
  }
}

bool RowGrid::touches(size_t member) const {
  if (extent_.sectors >= map_->row_sectors()) {
    return member != parity_member();
  }
  bool touched = false;
  for_each_piece([&](const Piece& piece) { touched = touched || piece.member == member; });
  return touched;
}

Sector RowGrid::start_on(size_t member) const {
  return map_->chunk_start(stripe_, member) + first_row_ * kSectorsPerBlock;
}

MutableBytes RowGrid::column(size_t member) {
  if (columns_[member].size() == 0) {
    columns_[member] = AlignedBuffer(rows_ * kBlockBytes);
  }
  return columns_[member].bytes();
}

void RowGrid::copy_in(Bytes data) {
  for_each_piece([&](const Piece& piece) {
    copy_bytes(block(piece.member, piece.row).subspan(piece.block_offset),
               data.subspan(piece.extent_offset, piece.bytes));
  });
}

void RowGrid::copy_out(MutableBytes data) {
  for_each_piece([&](const Piece& piece) {
    copy_bytes(data.subspan(piece.extent_offset),
               block(piece.member, piece.row).subspan(piece.block_offset, piece.bytes));
  });
}

void RowGrid::derive(size_t member, uint64_t first_row, uint64_t rows) {
  std::array<void*, kMaxMembers> vectors{};
  const size_t count = map_->members();
  // ISA-L writes to the last one.
  for (size_t index = 0; index < count; ++index) {
    vectors[index] = block((member + 1 + index) % count, first_row).data();
  }
  const int status =
      xor_gen(static_cast<int>(count), static_cast<int>(rows * kBlockBytes), vectors.data());
  invariant(status == 0, "the buffers suit ISA-L");
}

void RowGrid::load(MemberSet& member_set) {
  unread_.assign(member_set.size() * rows_, true);
  MemberBatch batch;
  for (size_t member = 0; member < member_set.size(); ++member) {
    zero_bytes(column(member));
    batch.add(member, member_set.readable(member),
              device::IoRequest::read(start_on(member), column(member)));
  }
  batch.execute();
  for (const MemberBatch::Part& part : batch.parts()) {
    if (part.request.error == 0) {
      std::fill_n(unread_.begin() + static_cast<ptrdiff_t>(part.member * rows_), rows_, false);
      continue;
    }
    member_set.note_read_error(part.member);
    if (member_set.readable(part.member)) {
      reread_by_block(*part.drive, part.member);
    }
  }
  for (uint64_t row = 0; row < rows_; ++row) {
    for (size_t member = 0; member < member_set.size(); ++member) {
      if (!was_read(member, row) && is_known(row)) {
        derive(member, row, 1);
      }
    }
  }
}

// A dying drive takes long over each failure, so a long run of them ends the attempt.
void RowGrid::reread_by_block(device::BlockDevice& drive, size_t member) {
  static constexpr unsigned kMaxFailuresInARow = 32;
  unsigned failures = 0;
  for (uint64_t row = 0; row < rows_ && failures < kMaxFailuresInARow; ++row) {
    device::IoRequest request =
        device::IoRequest::read(start_on(member) + row * kSectorsPerBlock, block(member, row));
    drive.execute(request);
    unread_[member * rows_ + row] = request.error != 0;
    failures = request.error == 0 ? 0 : failures + 1;
  }
}

size_t RowGrid::unread_in(uint64_t row) const {
  size_t count = 0;
  for (size_t member = 0; member < map_->members(); ++member) {
    count += was_read(member, row) ? 0 : 1;
  }
  return count;
}

bool RowGrid::has_extent() const {
  bool complete = true;
  for_each_piece([&](const Piece& piece) {
    complete = complete && (was_read(piece.member, piece.row) || is_known(piece.row));
  });
  return complete;
}

bool RowGrid::write_back(MemberSet& member_set, size_t member, uint64_t first_row, uint64_t rows) {
  if (!member_set.readable(member) || !member_set.prepare_to_repair()) {
    return false;
  }
  const Bytes blocks = column(member).subspan(first_row * kBlockBytes, rows * kBlockBytes);
  MemberBatch batch;
  for (const Drive& drive : member_set.writers(member)) {
    batch.add(
        member, drive,
        device::IoRequest::write(start_on(member) + first_row * kSectorsPerBlock, blocks, true));
  }
  batch.execute();
  return member_set.record_results(batch) && member_set.readable(member);
}

void RowGrid::repair(MemberSet& member_set, size_t member, uint64_t first_row, uint64_t rows) {
  if (write_back(member_set, member, first_row, rows)) {
    member_set.count_repair(member, rows);
  }
}

void RowGrid::repair_parity(MemberSet& member_set, uint64_t row) {
  if (write_back(member_set, parity_member(), row, 1)) {
    member_set.count_repair(std::nullopt, 1);
  }
}

void RowGrid::repair_unreadable(MemberSet& member_set) {
  for (size_t member = 0; member < member_set.size(); ++member) {
    for (uint64_t first = 0, end = 0; first < rows_; first = end + 1) {
      end = first;
      while (end < rows_ && !was_read(member, end) && is_known(end)) {
        ++end;
      }
      if (end > first) {
        repair(member_set, member, first, end - first);
      }
    }
  }
}

}  // namespace tracklfs::raid
