#pragma once

#include "journal/satellite_map.hpp"

namespace tracklfs::journal {

// Places commits in the small regions that are spread over a drive, when other work has taken the
// head nearer to one of them than to the main region. Not safe from several threads.
class Satellites {
 public:
  Satellites(const RegionLayout& layout, const SkipModel& model, const SatelliteMap& map,
             uint64_t device_sectors);

  // Other work has taken the head to `sector`.
  void note_other_io(Sector sector);
  // None if the commit is better off in the main region.
  std::optional<Placement> place(uint64_t sectors, TimePoint now) const;
  bool contains(Extent extent) const;
  // Takes the sectors, and learns from the timing. True if the commit lost a revolution.
  bool record(uint64_t sequence, const Placement& placement, TimePoint issued, TimePoint completed);
  void record_in_main_region();

  void release_before(uint64_t sequence);
  uint64_t held_sectors() const;
  // Whether commits have passed over so many full satellites that a checkpoint would pay.
  bool is_crowded() const;

  // Adds what the commits have taught about seeks.
  void update(SkipModel& model) const;
  size_t usable() const { return satellites_.size(); }

 private:
  struct Satellite {
    Extent extent;
    std::vector<RegionTrack> tracks;
    RegionSpace space;
    uint64_t room_sectors = 0;  // beyond this, gaps are too far apart

    bool is_full() const { return space.held_sectors() >= room_sectors; }
  };

  double distance_to(Sector sector) const;
  bool expects_long_burst() const;
  // Those that are nearer to the head than the main region is, the nearest first.
  std::vector<const Satellite*> within_reach() const;
  std::optional<Placement> aim(const Satellite& satellite, uint64_t sectors, TimePoint now) const;
  void count_commit();

  Sector main_region_;
  uint64_t device_sectors_;
  std::vector<Satellite> satellites_;
  Aimer aimer_;

  Sector head_;
  uint64_t burst_ = 0;       // commits since other work last moved the head
  uint64_t last_burst_ = 0;  // those in the row before
  uint64_t detours_ = 0;     // since the last release
};

}  // namespace tracklfs::journal
