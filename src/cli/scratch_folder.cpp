#include "cli/scratch_folder.hpp"

#include <ftw.h>

#include <cstdio>
#include <filesystem>

#include "base/error.hpp"

namespace tracklfs::cli {

ScratchFolder::ScratchFolder(const std::string& parent) {
  const std::string place =
      parent.empty() ? std::filesystem::temp_directory_path().string() : parent;
  std::string pattern = place + "/tracklfs-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    fail_errno("{}: cannot make a scratch folder here", place);
  }
  path_ = std::filesystem::canonical(pattern);
}

ScratchFolder::~ScratchFolder() {
  constexpr int kOpenFolders = 32;
  const auto remove_entry = [](const char* path, const struct stat*, int, FTW*) {
    std::remove(path);
    return 0;
  };
  // FTW_MOUNT spares whatever is still mounted inside.
  nftw(path_.c_str(), remove_entry, kOpenFolders, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

std::string ScratchFolder::make_folder(const std::string& name) const {
  std::filesystem::create_directories(*this / name);
  return *this / name;
}

}  // namespace tracklfs::cli
