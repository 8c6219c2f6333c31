#include "lfs/log/segment_writer.hpp"

#include <algorithm>

namespace tracklfs::lfs {

SegmentWriter::SegmentWriter(ArmScheduler& device, const Superblock& super, Store& store, Log& log,
                             BlockReader& reader, CostMeter& meter, Health& health,
                             size_t max_in_flight, uint64_t last_written)
    : device_(device),
      super_(super),
      store_(store),
      log_(log),
      reader_(reader),
      meter_(meter),
      health_(health),
      max_in_flight_(max_in_flight),
      written_(last_written),
      durable_(written_) {}

void SegmentWriter::write_through(uint64_t sequence) {
  std::unique_lock lock(mutex_);
  while (written_ < sequence) {
    advance(lock, sequence);
  }
}

void SegmentWriter::make_durable(uint64_t sequence) {
  write_through(sequence);
  if (const std::lock_guard lock(mutex_); durable_ >= sequence) {
    return;
  }
  flush();
  health_.require_working(EIO);
}

void SegmentWriter::write_all() {
  std::unique_lock lock(mutex_);
  if (!writing_) {
    advance(lock, UINT64_MAX);
  }
}

void SegmentWriter::throttle(uint64_t blocks) {
  std::unique_lock lock(mutex_);
  for (;;) {
    const auto [waiting, last] = store_.transact([&](const Transaction& tx) {
      return std::pair(log_.closed_blocks(), log_.last_closed(tx));
    });
    if (waiting <= blocks) {
      return;
    }
    advance(lock, last);
  }
}

void SegmentWriter::advance(std::unique_lock<std::mutex>& lock, uint64_t limit) {
  health_.require_working(EIO);
  if (writing_) {
    progress_.wait(lock);
    return;
  }
  writing_ = true;
  lock.unlock();
  try {
    pump(limit);
  } catch (const std::exception& error) {
    health_.fail(error.what());
  }
  finish_all();
  lock.lock();
  writing_ = false;
  progress_.notify_all();
  health_.require_working(EIO);
}

void SegmentWriter::pump(uint64_t limit) {
  while (!health_.failed()) {
    std::shared_ptr<PartialSegment> partial =
        store_.transact([&](Irreversible& tx) { return log_.take_closed(tx, limit); });
    if (!partial && in_flight_.empty()) {
      return;
    }
    const bool more = partial != nullptr;
    if (more) {
      submit(assemble(std::move(partial)));
    }
    if (!more || in_flight_.size() >= max_in_flight_) {
      retire_oldest();
    }
  }
}

SegmentWriter::Transfer& SegmentWriter::assemble(std::shared_ptr<PartialSegment> partial) {
  const Summary& summary = partial->contents().summary;
  AlignedBuffer buffer(summary.partial.bytes());
  const MutableBytes bytes = buffer.bytes();
  write_summary(summary, super_, bytes);
  MutableBytes rest = bytes.subspan(summary.summary_sectors * kSectorBytes);
  for (size_t slot = 0; slot < summary.entries.size(); ++slot) {
    const MutableBytes stored = rest.first(summary.entries[slot].extent.bytes());
    const std::byte* block = partial->contents().blocks[slot].get();
    block != nullptr ? copy_bytes(stored, {block, stored.size()}) : zero_bytes(stored);
    rest = rest.subspan(stored.size());
  }
  zero_bytes(rest);
  const device::IoRequest request = device::IoRequest::write(partial->summary.partial.start, bytes);
  return in_flight_.emplace_back(Transfer{std::move(partial), std::move(buffer), request});
}

void SegmentWriter::submit(Transfer& transfer) {
  const Extent extent = transfer.request.extent();
  if (!streak_.continues_with(extent) &&
      TrackSplitter::is_most_of_track(extent, transfer.partial->track_sectors)) {
    device_.submit_track(transfer.request);
  } else {
    device_.submit(transfer.request);
  }
}

void SegmentWriter::retire_oldest() {
  Transfer& transfer = in_flight_.front();
  const Summary& summary = transfer.partial->summary;
  device_.wait(transfer.request);
  reader_.forget(summary.partial);
  try {
    device_.check(transfer.request);
    health_.require_working(EIO);
    store_.packed().note_written(summary.partial);
    meter_.time_transfer(transfer.request, transfer.partial->track_sectors);
    const std::lock_guard lock(mutex_);
    written_ = summary.sequence;
    progress_.notify_all();
  } catch (const Error& error) {
    health_.fail(error.what());
    failed_.push_back(transfer.partial);
  }
  in_flight_.pop_front();
}

void SegmentWriter::finish_all() {
  while (!in_flight_.empty()) {
    retire_oldest();
  }
}

void SegmentWriter::flush() {
  std::unique_lock lock(mutex_);
  const uint64_t covered = written_;
  if (durable_ == covered) {
    return;
  }
  lock.unlock();
  device::IoRequest request = device::IoRequest::flush();
  device_.execute(request);
  try {
    device_.check(request);
  } catch (const Error& error) {
    health_.fail(error.what());
    return;
  }
  meter_.time_transfer(request, 0);
  lock.lock();
  if (!health_.failed()) {
    durable_ = std::max(durable_, covered);
  }
}

}  // namespace tracklfs::lfs
