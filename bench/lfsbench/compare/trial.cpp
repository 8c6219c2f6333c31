#include "lfsbench/compare/trial.hpp"

#include "device/file_device.hpp"
#include "device/signature.hpp"

namespace tracklfs::bench {
namespace {

void wipe_unused_device(const std::string& path) {
  const auto lock = device::open_file_device(path);
  device::wipe_signatures(path);
}

}  // namespace

Trial::Trial(const CompareSettings& settings, BenchDrive& drive, const Peer& peer)
    : settings_(settings), drive_(drive), peer_(peer), root_(drive.scratch().make_folder("mnt")) {
  wipe_unused_device(drive.path());
  Words format = peer.format;
  if (peer.is_tracklfs()) {
    format.insert(format.end(), {"--geometry", drive.geometry()});
  }
  if (peer.has_journal_drive) {
    wipe_unused_device(drive.journal_path());
    format.insert(format.end(), {"--journal-device", drive.journal_path()});
  }
  format.push_back(drive.path());
  if (format.front() == "mkfs.ext4" && settings.ext4_bytes < drive.size_bytes()) {
    format.push_back(std::to_string(settings.ext4_bytes / kKiB) + "k");
  }
  cli::run_checked(format);
  mount();
}

void Trial::unmount() {
  if (mounted_) {
    mounted_->unmount();
    mounted_.reset();
  }
}

void Trial::remount() {
  unmount();
  mount();
}

void Trial::mount() {
  drive_.drop_cached_pages();
  // Some peers want their options last.
  Words command = peer_.mount;
  if (peer_.is_tracklfs() && !settings_.mount_options.empty()) {
    command.back() += "," + settings_.mount_options;
  }
  if (peer_.has_journal_drive) {
    command.back() += ",journal_device=" + drive_.journal_path();
  }
  command.insert(command.begin() + 1, {drive_.path(), root_});
  mounted_.emplace(command, root_, peer_.kind);
}

}  // namespace tracklfs::bench
