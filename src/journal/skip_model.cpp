#include "journal/skip_model.hpp"

#include <algorithm>
#include <limits>

#include "base/aligned_buffer.hpp"
#include "base/crc32c.hpp"

namespace tracklfs::journal {
namespace {

struct StoredRun {
  le32 sectors;
  le32 tracks;
  le32 sectors_a_revolution;
};

struct ModelBlock {
  static constexpr uint32_t kMagic = 0x4d4a464c;  // "LFJM"
  static constexpr uint16_t kVersion = 1;
  static constexpr uint16_t kSkippingPays = 1;
  static constexpr uint16_t kWriteThenFlush = 2;
  static constexpr uint16_t kWholeBlocks = 4;
  static constexpr uint16_t kNoisy = 8;
  static constexpr uint16_t kPaidBefore = 16;

  le32 magic;
  le32 checksum;  // of the rest of the block
  le16 version;
  le16 flags;
  le32 run_count;
  le64 identity;
  le32 revolution_ns;
  le32 sequential_commit_ns;
  le32 skipped_commit_ns;
  le32 skew_millionths;
  std::array<le32, 32> fastest_leads_ns;
  std::array<le8, 856> reserved;
  std::array<StoredRun, SkipModel::kMaxRuns> runs;

  uint32_t right_checksum() const {
    return crc32c(bytes_of(*this).subspan(offsetof(ModelBlock, version)));
  }
};
static_assert(sizeof(ModelBlock) == kBlockBytes);

uint32_t stored_nanoseconds(Duration duration) {
  return static_cast<uint32_t>(
      std::clamp<int64_t>(duration.count(), 0, std::numeric_limits<uint32_t>::max()));
}

bool can_place_by(const SkipModel& model, const RegionLayout& layout) {
  uint64_t sectors = 0;
  uint64_t tracks = 0;
  for (const MeasuredRun& run : model.runs) {
    if (run.tracks == 0 || run.sectors < run.tracks ||
        run.sectors_a_revolution < SkipModel::kMinTrackSectors) {
      return false;
    }
    sectors += run.sectors;
    tracks += run.tracks;
  }
  return sectors >= SkipModel::min_measured_sectors(layout) && sectors <= layout.commits.sectors &&
         tracks <= sectors / SkipModel::kMinTrackSectors + model.runs.size() &&
         model.revolution >= SkipModel::kMinRevolution &&
         model.revolution <= SkipModel::kMaxRevolution;
}

SkipModel decode_model(const ModelBlock& block) {
  SkipModel model;
  model.method = (block.flags & ModelBlock::kWriteThenFlush) != 0 ? DurableWrite::kWriteThenFlush
                                                                  : DurableWrite::kForcedUnitAccess;
  model.sequential_commit = Duration(block.sequential_commit_ns.value());
  model.revolution = Duration(block.revolution_ns.value());
  model.skipped_commit = Duration(block.skipped_commit_ns.value());
  model.skipping_pays = (block.flags & ModelBlock::kSkippingPays) != 0;
  model.whole_blocks = (block.flags & ModelBlock::kWholeBlocks) != 0;
  model.noisy = (block.flags & ModelBlock::kNoisy) != 0;
  model.paid_before = (block.flags & ModelBlock::kPaidBefore) != 0;
  model.skew = block.skew_millionths / 1e6;
  for (const StoredRun& run : std::span(block.runs).first(block.run_count)) {
    model.runs.push_back({run.sectors, run.tracks, run.sectors_a_revolution});
  }
  for (size_t situation = 0; situation < Situation::kCount; ++situation) {
    model.fastest_leads[situation] = Duration(block.fastest_leads_ns[situation].value());
  }
  return model;
}

}  // namespace

uint64_t SkipModel::min_measured_sectors(const RegionLayout& layout) {
  return std::min(layout.commits.sectors, 32 * kMiB / kSectorBytes);
}

Verdict SkipModel::verdict() const {
  if (skipping_pays) {
    return Verdict::kSkippingPays;
  }
  if (noisy) {
    return Verdict::kTooNoisy;
  }
  if (revolution > Duration{}) {
    return Verdict::kNoBetterPlace;
  }
  if (sequential_commit < kMinRevolution) {
    return Verdict::kNoRotation;
  }
  return sequential_commit > kMaxRevolution ? Verdict::kCannotJudge : Verdict::kCacheHidesRotation;
}

std::optional<SkipModel> load_skip_model(device::BlockDevice& mirror, const RegionLayout& layout) {
  AlignedBuffer buffer(layout.model.bytes());
  device::IoRequest request = device::IoRequest::read(layout.model.start, buffer.bytes());
  mirror.execute(request);
  const auto& block = view_as<ModelBlock>(buffer.bytes());
  if (request.error != 0 || block.magic != ModelBlock::kMagic ||
      block.checksum != block.right_checksum() || block.version != ModelBlock::kVersion ||
      block.identity != layout.identity || block.run_count > SkipModel::kMaxRuns) {
    return std::nullopt;
  }
  SkipModel model = decode_model(block);
  if (model.skipping_pays && !can_place_by(model, model.fit(layout))) {
    return std::nullopt;
  }
  return model;
}

void store_skip_model(device::BlockDevice& mirror, const RegionLayout& layout,
                      const SkipModel& model) {
  invariant(model.runs.size() <= SkipModel::kMaxRuns, "the runs fit the model block");
  AlignedBuffer buffer = AlignedBuffer::zeroed(layout.model.bytes());
  auto& block = edit_as<ModelBlock>(buffer.bytes());
  block.magic = ModelBlock::kMagic;
  block.version = ModelBlock::kVersion;
  if (model.skipping_pays) {
    block.flags |= ModelBlock::kSkippingPays;
  }
  if (model.method == DurableWrite::kWriteThenFlush) {
    block.flags |= ModelBlock::kWriteThenFlush;
  }
  if (model.whole_blocks) {
    block.flags |= ModelBlock::kWholeBlocks;
  }
  if (model.noisy) {
    block.flags |= ModelBlock::kNoisy;
  }
  if (model.paid_before) {
    block.flags |= ModelBlock::kPaidBefore;
  }
  block.run_count = static_cast<uint32_t>(model.runs.size());
  block.identity = layout.identity;
  block.revolution_ns = stored_nanoseconds(model.revolution);
  block.sequential_commit_ns = stored_nanoseconds(model.sequential_commit);
  block.skipped_commit_ns = stored_nanoseconds(model.skipped_commit);
  block.skew_millionths = static_cast<uint32_t>(model.skew * 1e6);
  std::ranges::transform(model.fastest_leads, block.fastest_leads_ns.begin(), stored_nanoseconds);
  std::ranges::transform(model.runs, block.runs.begin(), [](const MeasuredRun& run) {
    return StoredRun{static_cast<uint32_t>(run.sectors), static_cast<uint32_t>(run.tracks),
                     static_cast<uint32_t>(run.sectors_a_revolution)};
  });
  block.checksum = block.right_checksum();
  mirror.write_durably(layout.model.start, buffer.bytes());
}

}  // namespace tracklfs::journal
