#include "raid/stripe_map.hpp"

#include <algorithm>

namespace tracklfs::raid {
namespace {

// The map is one list of these for the stripes' sizes, then one list for each member. Each list
// ends when its runs add up to the number of stripes.
struct StoredStripeRun {
  le32 stripes;
  le32 size;   // the rows of each stripe, or the sectors from one track to the next
  le64 start;  // the member's first track; 0 in the list of sizes
};
static_assert(sizeof(StoredStripeRun) == 16);

constexpr uint64_t kMaxMemberSectors = uint64_t{1} << 48;

// The run that holds `stripe`.
template <typename Run>
const Run& run_of(const std::vector<Run>& runs, uint64_t stripe) {
  return *std::prev(std::ranges::upper_bound(runs, stripe, {}, &Run::first_stripe));
}

template <typename Run>
uint64_t run_length(const std::vector<Run>& runs, size_t index, uint64_t stripe_count) {
  const uint64_t end = index + 1 < runs.size() ? runs[index + 1].first_stripe : stripe_count;
  return end - runs[index].first_stripe;
}

}  // namespace

StripeMap StripeMap::identity(Sector first, Sector end) {
  StripeMap map(0, first, Level::kMirror);
  map.end_ = end;
  return map;
}

void StripeMap::append(uint64_t count, uint64_t rows, std::span<const ChunkRun> chunks) {
  invariant(count > 0 && rows > 0 && chunks.size() == members(), "stripes span every member");
  for (size_t member = 0; member < members(); ++member) {
    std::vector<Chunks>& runs = chunks_[member];
    const ChunkRun& added = chunks[member];
    const bool continues =
        !runs.empty() && runs.back().run.pitch_sectors == added.pitch_sectors &&
        runs.back().run.start + (stripe_count_ - runs.back().first_stripe) * added.pitch_sectors ==
            added.start;
    if (!continues) {
      runs.push_back({stripe_count_, added});
    }
  }
  append_sizes(count, rows);
}

StripeMap StripeMap::resized(uint64_t stripes) const {
  StripeMap map(members(), start_, level_);
  map.stored_ = stored_ ? stored_ : std::make_shared<StripeMap>(*this);
  const StripeMap& stored = *map.stored_;
  const auto end_of_run = [&](const auto& runs, const auto& run) {
    return run.first_stripe + run_length(runs, &run - runs.data(), stored.stripe_count_);
  };
  std::vector<ChunkRun> chunks(members());
  while (map.stripe_count_ < std::min(stripes, stored.stripe_count_)) {
    const uint64_t first = map.stripe_count_;
    const Sizes& sizes = run_of(stored.sizes_, first);
    uint64_t end = std::min(stripes, end_of_run(stored.sizes_, sizes));
    for (size_t member = 0; member < members(); ++member) {
      const Chunks& from = run_of(stored.chunks_[member], first);
      const uint64_t pitch = from.run.pitch_sectors;
      chunks[member] = {from.run.start + (first - from.first_stripe) * pitch, pitch};
      end = std::min(end, end_of_run(stored.chunks_[member], from));
    }
    map.append(end - first, sizes.rows, chunks);
  }
  if (stripes > stored.stripe_count_) {
    const uint64_t rows = stored.rows_of(0);
    for (size_t member = 0; member < members(); ++member) {
      chunks[member] = {stored.member_end(member), rows * kSectorsPerBlock};
    }
    map.append(stripes - stored.stripe_count_, rows, chunks);
  }
  return map;
}

void StripeMap::append_sizes(uint64_t count, uint64_t rows) {
  if (sizes_.empty() || sizes_.back().rows != rows) {
    sizes_.push_back({stripe_count_, end_, rows});
  }
  stripe_count_ += count;
  end_ += count * rows * row_sectors();
}

geom::TrackMap StripeMap::stripes() const {
  geom::TrackMap tracks;
  for (size_t index = 0; index < sizes_.size(); ++index) {
    tracks.append(geom::TrackRun{sizes_[index].start, sizes_[index].rows * row_sectors(),
                                 run_length(sizes_, index, stripe_count_)});
  }
  return tracks;
}

Stripe StripeMap::stripe_at(Sector sector) const {
  invariant(start_ <= sector && sector < end_, "the sector lies in a stripe");
  const Sizes& run = *std::prev(std::ranges::upper_bound(sizes_, sector, {}, &Sizes::start));
  const uint64_t sectors = run.rows * row_sectors();
  const uint64_t index = (sector - run.start) / sectors;
  return {run.first_stripe + index, {run.start + index * sectors, sectors}, run.rows};
}

Sector StripeMap::chunk_start(const Stripe& stripe, size_t member) const {
  const Chunks& chunks = run_of(chunks_of(member), stripe.number);
  return chunks.run.chunk(stripe.number - chunks.first_stripe);
}

std::vector<EqualChunks> StripeMap::chunks_by_address(size_t member) const {
  const auto end_of_run = [&](const auto& runs, const auto& run) {
    return run.first_stripe + run_length(runs, &run - runs.data(), stripe_count_);
  };
  std::vector<EqualChunks> all;
  for (uint64_t stripe = 0; stripe < stripe_count_; stripe += all.back().stripes) {
    const Sizes& sizes = run_of(sizes_, stripe);
    const Chunks& chunks = run_of(chunks_of(member), stripe);
    const uint64_t end = std::min(end_of_run(sizes_, sizes), end_of_run(chunks_of(member), chunks));
    const uint64_t pitch = chunks.run.pitch_sectors;
    all.push_back({stripe,
                   end - stripe,
                   sizes.rows,
                   {chunks.run.start + (stripe - chunks.first_stripe) * pitch, pitch}});
  }
  std::ranges::sort(all, {}, [](const EqualChunks& chunks) { return chunks.run.start; });
  return all;
}

uint64_t StripeMap::rows_of(uint64_t stripe) const {
  return run_of(sizes_, stripe).rows;
}

Sector StripeMap::member_end(size_t member) const {
  if (is_identity()) {
    return end_;
  }
  const std::vector<Chunks>& runs = chunks_of(member);
  Sector end;
  for (size_t index = 0; index < runs.size(); ++index) {
    const uint64_t last = run_length(runs, index, stripe_count_) - 1;
    const uint64_t rows = rows_of(runs[index].first_stripe + last);
    end = std::max(end, runs[index].run.chunk(last) + rows * kSectorsPerBlock);
  }
  return end;
}

std::vector<std::byte> StripeMap::encode() const {
  if (stored_) {
    return stored_->encode();
  }
  invariant(stripe_count_ <= kMaxStripes, "the count of stripes fits its field");
  std::vector<std::byte> bytes;
  const auto add = [&](uint64_t stripes, uint64_t size, Sector start) {
    const StoredStripeRun run{static_cast<uint32_t>(stripes), static_cast<uint32_t>(size),
                              start.value};
    bytes.resize(bytes.size() + sizeof run);
    copy_bytes(MutableBytes(bytes).last(sizeof run), bytes_of(run));
  };
  add(stripe_count_, members(), {});
  for (size_t index = 0; index < sizes_.size(); ++index) {
    add(run_length(sizes_, index, stripe_count_), sizes_[index].rows, {});
  }
  for (const std::vector<Chunks>& runs : chunks_) {
    for (size_t index = 0; index < runs.size(); ++index) {
      const ChunkRun& run = runs[index].run;
      add(run_length(runs, index, stripe_count_), run.pitch_sectors, run.start);
    }
  }
  return bytes;
}

std::optional<StripeMap> StripeMap::decode(Bytes bytes, size_t members, Sector first, Level level) {
  // Takes the next run, if it has from 1 to `most` stripes and sane figures.
  const auto take = [&](uint64_t most) -> const StoredStripeRun* {
    if (bytes.size() < sizeof(StoredStripeRun)) {
      return nullptr;
    }
    const auto& run = view_as<StoredStripeRun>(bytes);
    bytes = bytes.subspan(sizeof run);
    const bool sane = run.stripes > 0 && run.stripes <= most && run.size > 0 &&
                      run.size <= kMaxStripeBytes / kSectorBytes && run.start < kMaxMemberSectors;
    return sane ? &run : nullptr;
  };
  const StoredStripeRun* head = take(kMaxStripes);
  if (head == nullptr || head->size > members ||
      (level == Level::kRaid5 && head->size != members)) {
    return std::nullopt;
  }
  StripeMap map(head->size, first, level);
  while (map.stripe_count_ < head->stripes) {
    const StoredStripeRun* run = take(head->stripes - map.stripe_count_);
    if (run == nullptr || run->size * map.row_sectors() * kSectorBytes > kMaxStripeBytes) {
      return std::nullopt;
    }
    map.append_sizes(run->stripes, run->size);
  }
  for (std::vector<Chunks>& runs : map.chunks_) {
    for (uint64_t stripe = 0; stripe < map.stripe_count_;) {
      const StoredStripeRun* run = take(map.stripe_count_ - stripe);
      if (run == nullptr) {
        return std::nullopt;
      }
      runs.push_back({stripe, {Sector{run->start}, run->size}});
      stripe += run->stripes;
    }
  }
  return bytes.empty() ? std::optional(std::move(map)) : std::nullopt;
}

}  // namespace tracklfs::raid
