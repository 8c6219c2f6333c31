// Where an array's addresses lie on its members.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/bytes.hpp"
#include "base/units.hpp"
#include "geom/track_map.hpp"

namespace tracklfs::raid {

enum class Level : uint8_t { kRaid5 = 0, kMirror = 1 };

// One chunk from each member. A row is one block of each chunk. In RAID-5 one of those is its
// parity, and in a mirror all are the same.
struct Stripe {
  uint64_t number = 0;
  Extent extent;  // in the array
  uint64_t rows = 0;
};

// Evenly spaced chunks on one member. Each begins at the first whole block of its track.
struct ChunkRun {
  Sector start;
  uint64_t pitch_sectors = 0;

  Sector chunk(uint64_t index) const {
    return {round_up(start.value + index * pitch_sectors, kSectorsPerBlock)};
  }
};

// One member's chunks of consecutive stripes that have one size.
struct EqualChunks {
  uint64_t first_stripe = 0;
  uint64_t stripes = 0;
  uint64_t rows = 0;
  ChunkRun run;
};

class StripeMap {
 public:
  static constexpr uint64_t kMaxStripeBytes = 64 * kMiB;
  static constexpr uint64_t kMaxStripes = 0xffff'ffff;

  // The array's addresses below `first` are mirrored.
  StripeMap(size_t members, Sector first, Level level = Level::kRaid5)
      : level_(level), start_(first), end_(first), chunks_(members) {}
  // A mirror without stripes: from `first` to `end`, its addresses are its members' own.
  static StripeMap identity(Sector first, Sector end);

  // Adds `count` stripes, with a run of chunks for each member.
  void append(uint64_t count, uint64_t rows, std::span<const ChunkRun> chunks);

  // The map as it is stored, with so many stripes instead. Those beyond its own are as long as its
  // first, and lie end to end behind each member's last chunk. It still encodes as the stored one.
  StripeMap resized(uint64_t stripes) const;

  Level level() const { return level_; }
  bool is_identity() const { return chunks_.empty(); }
  // A mirror may have gained more. Their chunks lie as the first member's do.
  size_t members() const { return chunks_.size(); }
  uint64_t stripe_count() const { return stripe_count_; }
  uint64_t row_sectors() const {
    return (level_ == Level::kMirror ? 1 : members() - 1) * kSectorsPerBlock;
  }
  Sector start() const { return start_; }
  Sector end() const { return end_; }

  // The stripes, as the tracks of the array.
  geom::TrackMap stripes() const;
  // `sector` must lie in a stripe.
  Stripe stripe_at(Sector sector) const;
  uint64_t rows_of(uint64_t stripe) const;
  Sector chunk_start(const Stripe& stripe, size_t member) const;
  std::vector<EqualChunks> chunks_by_address(size_t member) const;
  size_t parity_member(const Stripe& stripe) const { return stripe.number % members(); }
  size_t data_member(const Stripe& stripe, uint64_t column) const {
    return (stripe.number + 1 + column) % members();
  }
  // No chunk of the member reaches beyond this.
  Sector member_end(size_t member) const;

  std::vector<std::byte> encode() const;
  // None if the bytes are no map.
  static std::optional<StripeMap> decode(Bytes bytes, size_t members, Sector first,
                                         Level level = Level::kRaid5);

 private:
  struct Sizes {
    uint64_t first_stripe = 0;
    Sector start;
    uint64_t rows = 0;
  };
  struct Chunks {
    uint64_t first_stripe = 0;
    ChunkRun run;
  };

  void append_sizes(uint64_t count, uint64_t rows);
  const std::vector<Chunks>& chunks_of(size_t member) const {
    return chunks_[member < members() ? member : 0];
  }

  Level level_;
  uint64_t stripe_count_ = 0;
  Sector start_;
  Sector end_;
  std::vector<Sizes> sizes_;
  std::vector<std::vector<Chunks>> chunks_;  // by member
  std::shared_ptr<const StripeMap> stored_;  // if this is a resized one
};

}  // namespace tracklfs::raid
