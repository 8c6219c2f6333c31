#include "control/socket/open_files.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace tracklfs::control {
namespace {

constexpr const char* kDescriptorsKey = "descriptors";

}  // namespace

void attach_files(nlohmann::json& arguments, const OpenFiles& files) {
  if (!arguments.is_object()) {
    return;
  }
  arguments.erase(kDescriptorsKey);
  for (const auto& [name, file] : files) {
    arguments[kDescriptorsKey][name] = file.get();
  }
}

int attached_descriptor(const nlohmann::json& arguments, const std::string& name) {
  return arguments.value(kDescriptorsKey, nlohmann::json::object()).value(name, -1);
}

std::string attached_path(const nlohmann::json& arguments, const std::string& name, bool to_write) {
  const int descriptor = attached_descriptor(arguments, name);
  const int flags = fcntl(descriptor, F_GETFL);
  const int access = flags & (O_ACCMODE | O_PATH);
  if (flags < 0 || (access != O_RDWR && (to_write || access != O_RDONLY))) {
    fail(EACCES, "{}: the caller has not opened it for {}", name, to_write ? "writing" : "reading");
  }
  return fmt::format("/proc/self/fd/{}", descriptor);
}

}  // namespace tracklfs::control
