// Files that a client has opened for a command. The daemon opens none by a name that it is sent, so
// a command can touch only what its caller could.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <map>
#include <string>

#include "base/file_descriptor.hpp"

namespace tracklfs::control {

inline constexpr size_t kMaxOpenFiles = 8;

// By the names that the command's arguments give them.
using OpenFiles = std::map<std::string, FileDescriptor>;

// Records the files in a command's arguments, in place of any that those claim to have.
void attach_files(nlohmann::json& arguments, const OpenFiles& files);

// The attached file itself, or -1.
int attached_descriptor(const nlohmann::json& arguments, const std::string& name);

// A path that opens the attached file again. Throws EACCES unless there is one, and it is open for
// reading and, if that is wanted, for writing.
std::string attached_path(const nlohmann::json& arguments, const std::string& name, bool to_write);

}  // namespace tracklfs::control
