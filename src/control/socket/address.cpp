#include "control/socket/address.hpp"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <span>

#include "base/error.hpp"

namespace tracklfs::control {
namespace {

constexpr const char* kRuntimeFolder = "/run/tracklfs";
constexpr const char* kSocketName = "/control";
constexpr const char* kStatusSocketName = "/status";

// The best first. /run/user/UID goes away at logout, which a mount may outlast.
std::vector<std::string> folder_prefixes(const device::MountEntry& mount) {
  return {fmt::format("{}/{}.", kRuntimeFolder, mount.device_number),
          fmt::format("/tmp/tracklfs-{}.", mount.device_number),
          fmt::format("/run/user/{}/tracklfs-{}.", mount.owner, mount.device_number)};
}

std::vector<std::string> socket_folders_of(const device::MountEntry& mount) {
  std::vector<std::string> folders;
  for (const std::string& prefix : folder_prefixes(mount)) {
    glob_t found{};
    glob((prefix + "??????").c_str(), 0, nullptr, &found);
    for (const char* folder : std::span(found.gl_pathv, found.gl_pathc)) {
      struct stat status{};
      if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == mount.owner) {
        folders.emplace_back(folder);
      }
    }
    globfree(&found);
  }
  return folders;
}

void remove_socket_folder(const std::string& folder) {
  unlink((folder + kSocketName).c_str());
  unlink((folder + kStatusSocketName).c_str());
  rmdir(folder.c_str());
}

}  // namespace

ControlAddress::ControlAddress(const device::MountEntry& mount) {
  for (const std::string& folder : socket_folders_of(mount)) {
    remove_socket_folder(folder);
  }
  if (mkdir(kRuntimeFolder, 0755) == 0) {
    chmod(kRuntimeFolder, 0755);  // whatever the umask
  }
  for (const std::string& prefix : folder_prefixes(mount)) {
    folder_ = prefix + "XXXXXX";
    if (mkdtemp(folder_.data()) != nullptr) {
      return;
    }
  }
  fail(EACCES, "{}: cannot make the socket for lfsctl; let this user write to {} or /tmp",
       mount.directory, kRuntimeFolder);
}

ControlAddress::~ControlAddress() {
  remove_socket_folder(folder_);
}

std::string ControlAddress::path() const {
  return folder_ + kSocketName;
}

std::string ControlAddress::status_path(const std::string& path) {
  return path.substr(0, path.rfind('/')) + kStatusSocketName;
}

void ControlAddress::publish() const {
  if (chmod(path().c_str(), 0600) != 0 || chmod(folder_.c_str(), 0711) != 0) {
    fail_errno("{}: cannot set its permissions", path());
  }
}

std::vector<std::string> ControlAddress::candidates(const device::MountEntry& mount) {
  std::vector<std::string> paths = socket_folders_of(mount);
  for (std::string& path : paths) {
    path += kSocketName;
  }
  return paths;
}

}  // namespace tracklfs::control
