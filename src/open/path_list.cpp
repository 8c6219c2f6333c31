#include "open/path_list.hpp"

#include <algorithm>
#include <filesystem>
#include <span>

namespace tracklfs::open {
namespace {

std::vector<std::string> split_at_bare_commas(std::string_view list) {
  std::vector<std::string> parts(1);
  for (const char letter : list) {
    if (letter != ',') {
      parts.back() += letter;
    } else if (parts.back().ends_with('\\')) {
      parts.back().back() = ',';
    } else {
      parts.emplace_back();
    }
  }
  return parts;
}

// Of sim:MODEL:IMAGE, the MODEL may be a file with a comma too.
bool ends_within_model(std::string_view drive) {
  return drive.starts_with("sim:") && std::ranges::count(drive, ':') == 1;
}

std::filesystem::file_status status_of_drive(std::string_view drive) {
  std::error_code ignored;
  const size_t image = drive.starts_with("sim:") ? drive.find(':', drive.find(':') + 1) + 1 : 0;
  return std::filesystem::status(drive.substr(image), ignored);
}

// Whether the last comma lies in the name of something that exists.
bool comma_is_in_a_name(std::string_view drive) {
  return exists(status_of_drive(drive.substr(0, drive.find('/', drive.rfind(',')))));
}

// The first path, which is removed from `parts`.
std::string take_path(std::span<const std::string>& parts) {
  std::string path = parts.front();
  std::string longer = path;
  size_t taken = 1;
  for (size_t count = 2; count <= parts.size(); ++count) {
    if (const auto status = status_of_drive(path); exists(status) && !is_directory(status)) {
      break;
    }
    longer += "," + parts[count - 1];
    if (ends_within_model(path) || comma_is_in_a_name(longer)) {
      path = longer;
      taken = count;
    }
  }
  parts = parts.subspan(taken);
  return path;
}

}  // namespace

std::vector<std::string> split_paths(std::string_view list) {
  if (exists(status_of_drive(list))) {
    return {std::string(list)};
  }
  const std::vector<std::string> parts = split_at_bare_commas(list);
  std::vector<std::string> paths;
  for (std::span rest(parts); !rest.empty();) {
    paths.push_back(take_path(rest));
  }
  return paths;
}

}  // namespace tracklfs::open
