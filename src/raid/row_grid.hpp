#pragma once

#include "raid/member_set.hpp"

namespace tracklfs::raid {

// The rows of one stripe that an extent touches, in memory, with a buffer for each member.
class RowGrid {
 public:
  // Covers as much of the start of `extent` as lies in one stripe.
  RowGrid(const StripeMap& map, Extent extent);

  Extent extent() const { return extent_; }
  uint64_t rows() const { return rows_; }
  bool is_whole_rows() const { return extent_.sectors == rows_ * map_->row_sectors(); }
  size_t parity_member() const { return map_->parity_member(stripe_); }
  // Whether any of the extent lies on `member`.
  bool touches(size_t member) const;

  Sector start_on(size_t member) const;
  MutableBytes column(size_t member);
  MutableBytes block(size_t member, uint64_t row) {
    return column(member).subspan(row * kBlockBytes, kBlockBytes);
  }

  // `data` stands for the extent.
  void copy_in(Bytes data);
  void copy_out(MutableBytes data);

  // Sets a member's blocks to the parity of all the others'.
  void derive(size_t member) { derive(member, 0, rows_); }
  void derive(size_t member, uint64_t first_row, uint64_t rows);

  // Reads every member, and derives each block that is the only one unreadable in its row.
  void load(MemberSet& member_set);
  bool was_read(size_t member, uint64_t row) const { return !unread_[member * rows_ + row]; }
  // Whether every block of the row was read, and whether all but one were.
  bool is_redundant(uint64_t row) const { return unread_in(row) == 0; }
  bool is_known(uint64_t row) const { return unread_in(row) <= 1; }
  // Whether every block of the extent was read or derived.
  bool has_extent() const;

  // Writes a member's blocks back, durably, and counts them against it.
  void repair(MemberSet& member_set, size_t member, uint64_t first_row, uint64_t rows = 1);
  // The same for parity that disagreed with its row, which a dead block on any member may cause.
  void repair_parity(MemberSet& member_set, uint64_t row);
  // Writes back the blocks that were derived because their drive could not read them.
  void repair_unreadable(MemberSet& member_set);

 private:
  // A part of the extent that lies in one block.
  struct Piece {
    size_t member = 0;
    uint64_t row = 0;
    uint64_t block_offset = 0;
    uint64_t extent_offset = 0;
    uint64_t bytes = 0;
  };

  template <typename Visit>
  void for_each_piece(Visit visit) const;
  bool write_back(MemberSet& member_set, size_t member, uint64_t first_row, uint64_t rows);
  void reread_by_block(device::BlockDevice& drive, size_t member);
  size_t unread_in(uint64_t row) const;

  const StripeMap* map_;
  Stripe stripe_;
  Extent extent_;
  uint64_t first_row_;
  uint64_t rows_;
  std::vector<AlignedBuffer> columns_;  // each is made when first used
  std::vector<bool> unread_;            // after load()
};

// The part of `whole`, which stands for `outer`, that stands for `inner`.
inline MutableBytes bytes_for(Extent inner, Extent outer, MutableBytes whole) {
  return whole.subspan((inner.start - outer.start) * kSectorBytes, inner.bytes());
}

// What is left of `extent` after `done`, which it begins with.
inline Extent rest_of(Extent extent, Extent done) {
  return {done.end(), extent.end() - done.end()};
}

}  // namespace tracklfs::raid
