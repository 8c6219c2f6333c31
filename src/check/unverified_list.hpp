// The list that a repair leaves in lost+found of the files whose inodes it could not verify. It is
// written with them, so it outlives the repair's output and an interruption.
#pragma once

#include "check/inode_graph.hpp"
#include "check/node_salvage.hpp"

namespace tracklfs::check {

inline constexpr std::string_view kUnverifiedList = "unverified.txt";

// Empty if there are none. Paths that do not fit in `max_bytes` are left out.
std::string list_unverified(const InodeGraph& graph, std::span<const SalvagedNode> salvaged,
                            uint64_t max_bytes);

// A reminder of each list that is still there.
std::vector<std::string> recall_unverified_lists(lfs::Volume& volume);

}  // namespace tracklfs::check
