#include "raid/planned_drive.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "base/crc32c.hpp"
#include "base/log.hpp"

namespace tracklfs::raid {
namespace {

class PlannedDrive final : public device::BlockDevice {
 public:
  PlannedDrive(Drive drive, ChunkPlan stored, size_t member, const StripeMap& map)
      : drive_(std::move(drive)), stored_(std::move(stored)) {
    follow(member, map);
  }

  const ChunkPlan& stored_plan() const { return stored_; }
  void follow(size_t member, const StripeMap& map) {
    layout_ = &layouts_.emplace_back(Layout{map.chunks_by_address(member), stored_.fitted_to(map)});
  }

  const Drive& drive() const { return drive_; }
  const ChunkPlan& plan() const { return layout_.load()->plan; }

  const device::DeviceInfo& info() const override { return drive_->info(); }
  void allow_writing() override { drive_->allow_writing(); }
  bool is_attached() const override { return drive_->is_attached(); }
  uint64_t measure() const override { return drive_->measure(); }
  void use_size(uint64_t bytes) override { drive_->use_size(bytes); }

  void submit(device::IoRequest& request) override {
    if (!in_chunk(request.start) || request.data.empty()) {
      drive_->submit(request);
      return;
    }
    std::unique_lock lock(mutex_);
    MemberBatch& batch = in_flight_[&request];
    lock.unlock();
    MutableBytes rest = request.data;
    for (const Extent piece : pieces_of(request.extent())) {
      batch.add(0, drive_, {request.kind, piece.start, rest.first(piece.bytes()), request.durable});
      rest = rest.subspan(piece.bytes());
    }
    batch.submit();
  }

  void wait(device::IoRequest& request) override {
    std::unique_lock lock(mutex_);
    const auto moved = in_flight_.extract(&request);
    lock.unlock();
    if (!moved) {
      drive_->wait(request);
      return;
    }
    moved.mapped().wait();
    request.error = 0;
    request.submitted = request.completed = moved.mapped().parts().front().request.submitted;
    for (const MemberBatch::Part& part : moved.mapped().parts()) {
      request.error = std::max(request.error, part.request.error);
      request.completed = std::max(request.completed, part.request.completed);
    }
  }

  bool discard(Extent extent) override {
    return std::ranges::all_of(pieces_of(extent),
                               [&](Extent piece) { return drive_->discard(piece); });
  }

 private:
  struct Layout {
    std::vector<EqualChunks> mapped;  // in address order
    ChunkPlan plan;
  };

  // Where the plan has the rest of the chunk, from `sector` on. None if that is in no chunk.
  std::optional<Extent> in_chunk(Sector sector) const {
    const auto& [mapped, plan] = *layout_;
    const auto after = std::ranges::upper_bound(
        mapped, sector, {}, [](const EqualChunks& chunks) { return chunks.run.start; });
    if (after == mapped.begin()) {
      return std::nullopt;
    }
    const EqualChunks& chunks = *std::prev(after);
    const uint64_t index = (sector - chunks.run.start) / chunks.run.pitch_sectors;
    const Extent chunk{chunks.run.chunk(index), chunks.rows * kSectorsPerBlock};
    if (index >= chunks.stripes || !chunk.contains(sector)) {
      return std::nullopt;
    }
    return Extent{
        plan.chunk_start(chunks.first_stripe + index, chunks.rows) + (sector - chunk.start),
        chunk.end() - sector};
  }

  std::vector<Extent> pieces_of(Extent extent) const {
    std::vector<Extent> pieces;
    while (extent.sectors > 0) {
      Extent piece = in_chunk(extent.start).value_or(extent);
      piece.sectors = std::min(piece.sectors, extent.sectors);
      if (!pieces.empty() && pieces.back().end() == piece.start) {
        pieces.back().sectors += piece.sectors;
      } else {
        pieces.push_back(piece);
      }
      extent = {extent.start + piece.sectors, extent.sectors - piece.sectors};
    }
    return pieces;
  }

  const Drive drive_;
  const ChunkPlan stored_;
  std::deque<Layout> layouts_;  // requests may still be using those from before a resize
  std::atomic<const Layout*> layout_ = nullptr;

  std::mutex mutex_;
  std::unordered_map<const device::IoRequest*, MemberBatch> in_flight_;
};

// A plan is stored right after the stripe map, and again before the map's far copy.
std::array<Sector, 2> plan_places(const device::BlockDevice& drive, const ArrayLabel& label,
                                  uint64_t plan_bytes) {
  const Sector far_end = far_map_start(drive, label);
  const uint64_t sectors = round_up(plan_bytes, kBlockBytes) / kSectorBytes;
  return {kStripeMapStart + round_up(label.map_bytes, kBlockBytes) / kSectorBytes,
          far_end - std::min(sectors, far_end.value)};
}

void write_plan_at(device::BlockDevice& drive, Sector place, Bytes plan) {
  AlignedBuffer buffer = AlignedBuffer::zeroed(round_up(plan.size(), kBlockBytes));
  copy_bytes(buffer.bytes(), plan);
  drive.write_durably(place, buffer.bytes());
}

std::optional<ChunkPlan> read_plan_at(device::BlockDevice& drive, Sector place,
                                      const StoredPlan& stored, const StripeMap& map) {
  AlignedBuffer buffer(round_up(stored.bytes, kBlockBytes));
  device::IoRequest request = device::IoRequest::read(place, buffer.bytes());
  drive.execute(request);
  const Bytes bytes = buffer.bytes().first(stored.bytes);
  if (request.error != 0 || crc32c(bytes) != stored.checksum) {
    return std::nullopt;
  }
  std::optional<ChunkPlan> plan = ChunkPlan::decode(bytes);
  const bool suits =
      plan && (map.level() == Level::kMirror || plan->stripe_count() == map.stripe_count());
  return suits ? plan : std::nullopt;
}

}  // namespace

ChunkPlacement place_chunks_on(const device::BlockDevice& drive, const MemberLabel& label,
                               const StripeMap& map, const geom::TrackMap& tracks) {
  static constexpr uint64_t kDriveBytesPerPlanByte = 4096;
  const ArrayLabel& array = label.array;
  if (map.is_identity()) {
    return {};
  }
  const uint64_t room_bytes =
      (array.mirror_start - plan_places(drive, array, 0).front()) * kSectorBytes;
  const uint64_t max_bytes =
      array.version == 1 ? 0
                         : std::min(room_bytes, drive.info().size_bytes / kDriveBytesPerPlanByte);
  const Sector start = array.mirror_start + array.mirrored_sectors;
  const Sector end = std::max(start, plan_places(drive, array, max_bytes).back());
  return place_chunks(map, label.index, {start, end - start}, tracks, max_bytes);
}

// A crash before the plan is written leaves a new member that has to be enrolled again.
Drive enrol_with_plan(const Drive& drive, MemberLabel& label, const StripeMap& map,
                      const std::optional<ChunkPlan>& plan) {
  const std::vector<std::byte> bytes = plan ? plan->encode() : std::vector<std::byte>();
  label.array.members[label.index].plan = {static_cast<uint32_t>(bytes.size()),
                                           plan ? crc32c(bytes) : 0};
  const Drive bare = without_plan(drive);
  enrol_member(*bare, label, map);
  if (plan) {
    for (const Sector place : plan_places(*bare, label.array, bytes.size())) {
      write_plan_at(*bare, place, bytes);
    }
  }
  return with_its_plan(bare, label, map);
}

Drive with_its_plan(const Drive& drive, const MemberLabel& label, const StripeMap& map) {
  const StoredPlan& stored = label.array.members[label.index].plan;
  if (stored.bytes == 0 || without_plan(drive) != drive) {
    return drive;
  }
  const std::string& name = drive->info().name;
  const auto [near, far] = plan_places(*drive, label.array, stored.bytes);
  std::optional<ChunkPlan> plan = read_plan_at(*drive, near, stored, map);
  const bool is_damaged = !plan;
  if (is_damaged) {
    plan = read_plan_at(*drive, far, stored, map);
  }
  if (!plan || map.is_identity()) {
    fail(EUCLEAN, "{}: the plan of its chunks is damaged, so it must be rebuilt", name);
  }
  if (const Sector end = plan->fitted_to(map).end(map); end > drive->info().whole().end()) {
    fail(ENOSPC, "{}: is too small: it has {} bytes, and member {} needs {}", name,
         drive->info().size_bytes, label.index + 1, byte_offset(end));
  }
  if (is_damaged && !drive->info().read_only) {
    write_plan_at(*drive, near, plan->encode());
    log(Severity::kWarning, "{}: rewrote the damaged plan of its chunks", name);
  }
  return std::make_shared<PlannedDrive>(drive, std::move(*plan), label.index, map);
}

Drive try_with_its_plan(const Drive& drive, const MemberLabel& label, const StripeMap& map) {
  try {
    return with_its_plan(drive, label, map);
  } catch (const Error&) {
    return nullptr;
  }
}

const ChunkPlan* plan_of(const Drive& drive) {
  const auto* planned = dynamic_cast<const PlannedDrive*>(drive.get());
  return planned != nullptr ? &planned->plan() : nullptr;
}

Sector end_needed_on(const Drive& drive, const MemberLabel& label, const StripeMap& map) {
  Sector end = map.member_end(label.index);
  if (const auto* planned = dynamic_cast<const PlannedDrive*>(drive.get())) {
    const uint64_t plan_bytes = label.array.members[label.index].plan.bytes;
    end = std::max(end, planned->stored_plan().fitted_to(map).end(map)) +
          round_up(plan_bytes, kBlockBytes) / kSectorBytes;
  }
  return Sector{round_up(end.value, kSectorsPerBlock)} + far_sectors_for(label.array);
}

void follow_resize(const Drive& drive, const MemberLabel& label, const StripeMap& map) {
  if (auto* planned = dynamic_cast<PlannedDrive*>(drive.get())) {
    planned->follow(label.index, map);
    const std::vector<std::byte> bytes = planned->stored_plan().encode();
    if (end_needed_on(drive, label, map) <= drive->info().whole().end()) {
      write_plan_at(*planned->drive(), plan_places(*drive, label.array, bytes.size()).back(),
                    bytes);
    }
  }
}

Drive without_plan(const Drive& drive) {
  const auto* planned = dynamic_cast<const PlannedDrive*>(drive.get());
  return planned != nullptr ? planned->drive() : drive;
}

}  // namespace tracklfs::raid
