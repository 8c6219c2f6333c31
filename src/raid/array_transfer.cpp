#include "raid/array_transfer.hpp"

#include <algorithm>

#include "raid/copies.hpp"

namespace tracklfs::raid {

ArrayTransfer::ArrayTransfer(MemberSet& member_set, ReadBalancer& balancer,
                             device::IoRequest& request, std::optional<size_t> mirror)
    : member_set_(member_set),
      map_(member_set.map()),
      balancer_(balancer),
      request_(request),
      mirror_(mirror),
      // The journal writes to single mirrors. It has other copies, and need not wait for repairs.
      written_(request.kind == device::IoRequest::Kind::kWrite && !mirror ? request.extent()
                                                                          : Extent{}) {}

void ArrayTransfer::start() {
  const std::lock_guard lock(mutex_);
  start_locked();
}

void ArrayTransfer::start_locked() {
  if (std::exchange(started_, true)) {
    return;
  }
  refused_ = plan();
  if (refused_ != 0) {
    batch_ = {};
  }
  batch_.submit();
}

int ArrayTransfer::plan() {
  if (request_.kind == device::IoRequest::Kind::kFlush) {
    for (size_t member = 0; member < member_set_.size() && !member_set_.read_only(); ++member) {
      if (mirror_.value_or(member) == member) {
        for (const Drive& drive : member_set_.writers(member)) {
          batch_.add(member, drive, request_);
        }
      }
    }
    return 0;
  }
  if (request_.kind == device::IoRequest::Kind::kWrite && !member_set_.prepare_to_write()) {
    return EIO;
  }
  lacking_ = member_set_.lacking();
  Extent rest = request_.extent();
  if (rest.end() <= map_.start()) {
    return plan_mirrored(rest);
  }
  if (member_set_.is_mirror()) {
    return plan_copies();
  }
  if (rest.start < map_.start()) {
    return EINVAL;
  }
  while (rest.sectors > 0) {
    RowGrid& grid = grids_.emplace_back(map_, rest);
    if (const int error = plan_rows(grid)) {
      return error;
    }
    rest = rest_of(rest, grid.extent());
  }
  return 0;
}

int ArrayTransfer::plan_mirrored(Extent extent) {
  if (extent.start.value % kSectorsPerBlock != 0 && !map_.is_identity()) {
    return EINVAL;
  }
  for (size_t member = 0; member < member_set_.size(); ++member) {
    if (mirror_.value_or(member) != member) {
      continue;
    }
    if (request_.kind == device::IoRequest::Kind::kWrite) {
      for (const Drive& target : member_set_.writers(member)) {
        add_for_copy(batch_, member_set_, member, target,
                     device::IoRequest::write(extent.start, padded_for(target), request_.durable));
      }
      balancer_.note_write(member, extent);
    } else if (const Drive drive = member_set_.readable(member)) {
      const MutableBytes data =
          batch_.parts().empty() ? request_.data : copies_.emplace_back(extent.bytes()).bytes();
      add_for_copy(batch_, member_set_, member, drive, device::IoRequest::read(extent.start, data));
    }
  }
  return request_.kind == device::IoRequest::Kind::kRead && batch_.parts().empty() ? EIO : 0;
}

int ArrayTransfer::plan_copies() {
  if (request_.kind == device::IoRequest::Kind::kWrite) {
    for (size_t member = 0; member < member_set_.size(); ++member) {
      for (const Drive& drive : member_set_.writers(member)) {
        add_for_copy(batch_, member_set_, member, drive, request_);
      }
      balancer_.note_write(member, request_.extent());
    }
    return 0;
  }
  std::vector<size_t> active;
  for (size_t member = 0; member < member_set_.size(); ++member) {
    if (member_set_.readable(member)) {
      active.push_back(member);
    }
  }
  if (!active.empty()) {
    choice_ = balancer_.choose(request_.extent(), active);
    add_for_copy(batch_, member_set_, choice_->member, member_set_.readable(choice_->member),
                 request_);
  }
  return batch_.parts().empty() ? EIO : 0;
}

// A drive that has taken a member's place may have larger sectors than its mirror shows. Where the
// volume was made on a single drive, the rest of a block may be another commit's.
Bytes ArrayTransfer::padded_for(const Drive& drive) {
  const uint64_t size = request_.data.size();
  if (!drive || size % (map_.is_identity() ? drive->info().logical_sector_bytes
                                           : drive->info().physical_sector_bytes) ==
                    0) {
    return request_.data;
  }
  const MutableBytes padded =
      copies_.emplace_back(AlignedBuffer::zeroed(round_up(size, kBlockBytes))).bytes();
  copy_bytes(padded, request_.data);
  return padded;
}

int ArrayTransfer::plan_rows(RowGrid& grid) {
  if (request_.kind == device::IoRequest::Kind::kRead) {
    const bool derived = lacking_ && grid.touches(*lacking_);
    for (size_t member = 0; member < member_set_.size(); ++member) {
      if (member == lacking_ || (!derived && !grid.touches(member))) {
        continue;
      }
      Drive drive = member_set_.readable(member);
      if (!drive) {
        return EIO;
      }
      batch_.add(member, std::move(drive),
                 device::IoRequest::read(grid.start_on(member), grid.column(member)));
    }
    return 0;
  }
  // Part of a row would need its parity rewritten, which is the write hole.
  if (!grid.is_whole_rows()) {
    return EINVAL;
  }
  grid.copy_in(bytes_for(grid.extent(), request_.extent(), request_.data));
  grid.derive(grid.parity_member());
  for (size_t member = 0; member < member_set_.size(); ++member) {
    for (const Drive& drive : member_set_.writers(member)) {
      batch_.add(
          member, drive,
          device::IoRequest::write(grid.start_on(member), grid.column(member), request_.durable));
    }
  }
  return 0;
}

void ArrayTransfer::finish() {
  const std::lock_guard lock(mutex_);
  start_locked();
  if (std::exchange(finished_, true)) {
    return;
  }
  batch_.wait();
  if (choice_) {
    balancer_.finished(*choice_);
  }
  if (refused_ != 0) {
    request_.error = refused_;
  } else if (request_.kind == device::IoRequest::Kind::kRead) {
    request_.error = conclude_read();
  } else {
    request_.error = member_set_.record_results(batch_) ? 0 : EIO;
  }
  request_.submitted = batch_.parts().empty() ? TimePoint{} : batch_.parts()[0].request.submitted;
  request_.completed = request_.submitted;
  for (const MemberBatch::Part& part : batch_.parts()) {
    request_.completed = std::max(request_.completed, part.request.completed);
  }
}

int ArrayTransfer::conclude_read() {
  if (!batch_.succeeded()) {
    return EIO;
  }
  // Were one mirror believed, losing it could take the volume back to a checkpoint whose segments
  // have been reused. So mirrors that differ fail the read, and healing makes them agree.
  for (const AlignedBuffer& copy : copies_) {
    if (std::memcmp(copy.bytes().data(), request_.data.data(), copy.size()) != 0) {
      return EIO;
    }
  }
  for (RowGrid& grid : grids_) {
    if (lacking_ && grid.touches(*lacking_)) {
      grid.derive(*lacking_);
    }
    grid.copy_out(bytes_for(grid.extent(), request_.extent(), request_.data));
  }
  return 0;
}

// Whoever submitted a write may not wait for it for a long time, so this does it for them.
TransferTable::Hold::Hold(TransferTable& table, Extent extent) : table_(table) {
  std::vector<std::shared_ptr<ArrayTransfer>> writes;
  std::unique_lock lock(table.mutex_);
  table.released_.wait(lock, [&] { return !table.held_; });
  table.held_ = extent;
  for (const auto& [request, transfer] : table.in_flight_) {
    if (transfer->writes_to(extent)) {
      writes.push_back(transfer);
    }
  }
  lock.unlock();
  std::ranges::for_each(writes, &ArrayTransfer::finish);
}

TransferTable::Hold::~Hold() {
  const std::lock_guard lock(table_.mutex_);
  table_.held_.reset();
  table_.released_.notify_all();
}

void TransferTable::start(const device::IoRequest& request,
                          const std::shared_ptr<ArrayTransfer>& transfer) {
  std::unique_lock lock(mutex_);
  released_.wait(lock, [&] { return !held_ || !transfer->writes_to(*held_); });
  in_flight_[&request] = transfer;
  lock.unlock();
  transfer->start();
}

void TransferTable::finish(const device::IoRequest& request) {
  std::unique_lock lock(mutex_);
  const auto found = in_flight_.find(&request);
  if (found == in_flight_.end()) {
    return;
  }
  const std::shared_ptr<ArrayTransfer> transfer = found->second;
  lock.unlock();
  transfer->finish();
  lock.lock();
  in_flight_.erase(&request);
}

}  // namespace tracklfs::raid
