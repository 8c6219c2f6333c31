#pragma once

#include <optional>

#include "lfsbench/compare/bench_drive.hpp"
#include "lfsbench/compare/peers.hpp"

namespace tracklfs::bench {

// One peer, freshly formatted and mounted, for one run of one workload.
class Trial {
 public:
  Trial(const CompareSettings& settings, BenchDrive& drive, const Peer& peer);

  const CompareSettings& settings() const { return settings_; }
  const BenchDrive& drive() const { return drive_; }
  const Peer& peer() const { return peer_; }
  const std::string& root() const { return root_; }
  std::string at(const std::string& name) const { return root_ + "/" + name; }

  // The one final sync that every peer honours. It does nothing the second time.
  void unmount();
  // Afterwards nothing is cached.
  void remount();

 private:
  void mount();

  const CompareSettings& settings_;
  BenchDrive& drive_;
  const Peer& peer_;
  std::string root_;
  std::optional<cli::Mounted> mounted_;
};

}  // namespace tracklfs::bench
