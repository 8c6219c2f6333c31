#include "crash_simulator/simulator.hpp"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>

#include "base/log.hpp"
#include "crash_simulator/simulation.hpp"
#include "support/effort.hpp"

namespace tracklfs::test {
namespace {

constexpr uint64_t kStatesPerSeed = 200;

std::optional<uint64_t> number_in_environment(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::optional(std::stoull(text)) : std::nullopt;
}

}  // namespace

CrashTally& CrashTally::operator+=(const CrashTally& other) {
  states += other.states;
  for (const auto& [phase, cuts] : other.during) {
    during[phase] += cuts;
  }
  return *this;
}

uint64_t CrashTally::count(std::string_view phase) const {
  const auto found = during.find(phase);
  return found == during.end() ? 0 : found->second;
}

std::string CrashTally::text() const {
  std::string text = fmt::format("{} crash states", states);
  for (const auto& [phase, cuts] : during) {
    text += fmt::format("; {}: {}", phase, cuts);
  }
  return text;
}

CrashTally simulate_crashes(const CrashRig& rig, uint64_t seed, uint64_t states) {
  // Else a tenth of the time goes on taking buffers from the kernel and giving them back.
  mallopt(M_MMAP_THRESHOLD, 32 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 256 * kMiB);
  const LogSink sink = set_log_sink([](Severity, std::string_view) {});
  try {
    CrashTally tally = Simulation(rig, seed).run(states);
    set_log_sink(sink);
    return tally;
  } catch (const Error& error) {
    set_log_sink(sink);
    fail(error.code(), "TRACKLFS_CRASH_SEED={} replays this: {}", seed, error.what());
  }
}

uint64_t crash_scale() {
  return number_in_environment("TRACKLFS_CRASH_SCALE").value_or(1);
}

CrashTally simulate_many_crashes(CrashRig rig, uint64_t states,
                                 const std::function<bool(const CrashTally&)>& suffices) {
  rig.snapshots |= number_in_environment("TRACKLFS_CRASH_SNAPSHOTS").value_or(0) != 0;
  rig.compression |= number_in_environment("TRACKLFS_CRASH_COMPRESSION").value_or(0) != 0;
  const std::optional<uint64_t> first = number_in_environment("TRACKLFS_CRASH_SEED");
  const std::optional<uint64_t> scale = number_in_environment("TRACKLFS_CRASH_SCALE");
  if (first && !scale) {
    return simulate_crashes(rig, *first, kStatesPerSeed);
  }
  const uint64_t most = 5 * trials(states);
  states = trials(states) * scale.value_or(1);
  CrashTally tally;
  uint64_t seed = first.value_or(1);
  while (tally.states < states) {
    tally += simulate_crashes(rig, seed++, std::min(kStatesPerSeed, states - tally.states));
  }
  while (suffices && !suffices(tally) && tally.states < most) {
    tally += simulate_crashes(rig, seed++, kStatesPerSeed / 4);
  }
  return tally;
}

}  // namespace tracklfs::test
