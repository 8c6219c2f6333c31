#pragma once

#include <condition_variable>
#include <unordered_map>

#include "raid/read_balancer.hpp"
#include "raid/row_grid.hpp"

namespace tracklfs::raid {

// One request to an array, as the requests to its members.
class ArrayTransfer {
 public:
  // With `mirror`, it is for that member's copy of the mirrored part alone.
  ArrayTransfer(MemberSet& member_set, ReadBalancer& balancer, device::IoRequest& request,
                std::optional<size_t> mirror);

  bool writes_to(Extent extent) const { return written_.overlaps(extent); }

  // Both may be called again, by any thread, and then do nothing more. After finish() the
  // request has its result, and is not touched again.
  void start();
  void finish();

 private:
  void start_locked();
  int plan();
  int plan_mirrored(Extent extent);
  Bytes padded_for(const Drive& drive);
  int plan_copies();
  int plan_rows(RowGrid& grid);
  int conclude_read();

  MemberSet& member_set_;
  const StripeMap& map_;
  ReadBalancer& balancer_;
  device::IoRequest& request_;
  const std::optional<size_t> mirror_;
  const Extent written_;

  std::mutex mutex_;
  bool started_ = false;
  bool finished_ = false;
  int refused_ = 0;
  MemberBatch batch_;
  std::vector<AlignedBuffer> copies_;  // read from the mirrors, or padded for one
  std::deque<RowGrid> grids_;
  std::optional<ReadBalancer::Choice> choice_;
  std::optional<size_t> lacking_;  // when the reads were planned
};

// The transfers in flight, and the one extent that repair may keep writes out of.
class TransferTable {
 public:
  // While this lives, no write to its extent is in flight. Its thread must not make one either.
  class Hold {
   public:
    Hold(TransferTable& table, Extent extent);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

   private:
    TransferTable& table_;
  };

  void start(const device::IoRequest& request, const std::shared_ptr<ArrayTransfer>& transfer);
  void finish(const device::IoRequest& request);

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  std::optional<Extent> held_;
  std::unordered_map<const device::IoRequest*, std::shared_ptr<ArrayTransfer>> in_flight_;
};

}  // namespace tracklfs::raid
