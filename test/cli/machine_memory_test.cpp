#include "base/machine_memory.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "cli/scratch_folder.hpp"
#include "support/layers.hpp"

namespace tracklfs::test {
namespace {

// Each file is a path and its text.
uint64_t limit_with(std::initializer_list<std::pair<std::string, std::string>> files) {
  const ScratchFolder root;
  for (const auto& [name, text] : files) {
    const std::filesystem::path path = root / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }
  return cgroup_memory_limit(root.path());
}

TEST(MachineMemory, TheLowestLimitOfAnyGroupAboveCounts) {
  EXPECT_EQ(limit_with({}), UINT64_MAX);
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "0::/a/b:c"},
                        {"sys/fs/cgroup/a/b:c/memory.max", "max"},
                        {"sys/fs/cgroup/a/b:c/memory.high", "5000"},
                        {"sys/fs/cgroup/a/memory.max", "4000"},
                        {"sys/fs/cgroup/other/memory.max", "1000"}}),
            4000U);
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/memory.high", "3000"}}),
            3000U);
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/hidden\n0::/"},
                        {"sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1000"},
                        {"sys/fs/cgroup/memory/memory.limit_in_bytes", "2000"}}),
            2000U);
}

}  // namespace
}  // namespace tracklfs::test
