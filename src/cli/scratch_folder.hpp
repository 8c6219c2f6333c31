#pragma once

#include <string>

namespace tracklfs::cli {

// A new folder, which is removed at the end with all that is in it.
class ScratchFolder {
 public:
  // Inside `parent`, or if that is empty in the system's place for temporary files.
  explicit ScratchFolder(const std::string& parent = "");
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }  // absolute, without symlinks
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  // Makes a folder inside, and returns its path.
  std::string make_folder(const std::string& name) const;

 private:
  std::string path_;
};

}  // namespace tracklfs::cli
