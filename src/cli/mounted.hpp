#pragma once

#include <optional>
#include <string>

#include "cli/process.hpp"

namespace tracklfs::cli {

// Goes by the mount table, so it never waits for a daemon. `path` is canonical.
bool is_mount_point(const std::string& path);

// A file system that another program mounts, and that is unmounted at the end come what may.
class Mounted {
 public:
  enum class Kind {
    kHelper,  // the command exits once it has mounted
    kDaemon,  // the command serves the mount until it is unmounted
  };

  // Returns once `command` has mounted something on `path`, which is canonical.
  Mounted(const Words& command, std::string path, Kind kind);
  Mounted(const Mounted&) = delete;
  Mounted& operator=(const Mounted&) = delete;
  ~Mounted();

  const std::string& path() const { return path_; }
  Process& process() { return process_; }

  // Waits for the daemon too, and throws unless all went well.
  void unmount();
  // Kills the daemon at once, and takes the dead mount away.
  void kill();

 private:
  ProcessResult run_unmount(bool lazily) const;

  std::string path_;
  Process process_;
};

}  // namespace tracklfs::cli
