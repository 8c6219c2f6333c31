// What the report shows of the segments, in a size that does not depend on their number.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "lfs/format/usage.hpp"

namespace tracklfs::lfsctl {

class DiskMap {
 public:
  explicit DiskMap(uint64_t segment_count);

  // In address order.
  void add(const lfs::SegmentEntry& segment);

  // Each is a piece of HTML.
  std::string draw_cells() const;
  std::string draw_histogram() const;
  std::string draw_lengths() const;

 private:
  static constexpr size_t kTemperatures = 8;
  static constexpr size_t kUtilisationBands = 20;

  // Neighbouring segments, drawn as one.
  struct Cell {
    uint64_t offset = 0;
    uint64_t bytes = 0;
    std::array<uint64_t, kTemperatures> live_bytes{};
    // Each of the unaligned segments, then of the aligned ones.
    std::array<uint64_t, 2> segments{};
    std::array<uint64_t, 2> segment_bytes{};
  };

  uint64_t segments_per_cell_;
  std::vector<Cell> cells_;
  std::array<std::array<uint64_t, kUtilisationBands>, kTemperatures> histogram_{};
  uint64_t empty_segments_ = 0;
};

}  // namespace tracklfs::lfsctl
