// Starting another program.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace tracklfs {

using Words = std::vector<std::string>;

struct SpawnOptions {
  // The descriptors that become its standard streams. Without one, it shares ours.
  std::optional<int> input;
  std::optional<int> output;
  std::optional<int> errors;
  bool own_process_group = false;
};

// Starts `program`, which is looked for on PATH unless it has a slash, with `words` as its argv.
// The caller waits for the child. On failure it returns nothing, and leaves errno.
std::optional<pid_t> try_spawn(const std::string& program, const Words& words,
                               const SpawnOptions& options);

}  // namespace tracklfs
