#include "base/spawn.hpp"

#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace tracklfs {

std::optional<pid_t> try_spawn(const std::string& program, const Words& words,
                               const SpawnOptions& options) {
  std::vector<char*> argv;
  for (const std::string& word : words) {
    argv.push_back(const_cast<char*>(word.c_str()));
  }
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [descriptor, stream] : {std::pair{options.input, STDIN_FILENO},
                                           {options.output, STDOUT_FILENO},
                                           {options.errors, STDERR_FILENO}}) {
    if (descriptor) {
      posix_spawn_file_actions_adddup2(&actions, *descriptor, stream);
    }
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (options.own_process_group) {
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  }
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, program.c_str(), &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    errno = error;
    return std::nullopt;
  }
  return child;
}

}  // namespace tracklfs
