#pragma once

#include <deque>
#include <functional>
#include <span>

#include "raid/array.hpp"
#include "raid/row_grid.hpp"

namespace tracklfs::raid {

// Gives a drive what one member should hold: from that member if it is active, and else from the
// others. It reads ahead of what it writes, so that all drives stream at once.
class MemberCopier {
 public:
  MemberCopier(Array& array, size_t member, Drive drive)
      : array_(array), member_set_(array.member_set()), member_(member), drive_(std::move(drive)) {}

  // As much of the start of `extent` as is read at once.
  Extent first_piece(Extent extent) const;

  // Copies at least the first piece, and more until `should_stop`. Returns how many. The pieces are
  // in address order, and writes to them wait meanwhile.
  size_t copy(std::span<const Extent> pieces, const std::function<bool()>& should_stop);
  void flush();

  uint64_t written_bytes() const { return written_bytes_; }
  uint64_t lost_blocks() const { return lost_blocks_; }

 private:
  // Requests and their memory, which is kept until they have ended, come what may.
  struct Transfer {
    Transfer() = default;
    Transfer(const Transfer&) = delete;
    Transfer& operator=(const Transfer&) = delete;
    ~Transfer() { wait(); }

    void submit();
    void wait();

    Extent extent;
    AlignedBuffer data;           // the member's
    std::optional<RowGrid> grid;  // for reading rows of RAID-5
    bool derived = false;
    MemberBatch batch;
    bool in_flight = false;
  };
  using Transfers = std::deque<Transfer>;

  static bool is_full(const Transfers& transfers);
  bool has_parity(Extent piece) const;
  void start_reading(Transfer& read, Extent piece);
  void finish_reading(Transfer& read);
  uint64_t read_around_errors(Transfer& read);
  void start_writing(Transfer& write, Transfer& read);
  void finish_writing(Transfer& write);
  void require_survivors();

  Array& array_;
  MemberSet& member_set_;
  const size_t member_;
  const Drive drive_;
  uint64_t written_bytes_ = 0;
  uint64_t lost_blocks_ = 0;
};

}  // namespace tracklfs::raid
