#include "check/unverified_list.hpp"

#include "base/printable.hpp"
#include "lfs/raw_access.hpp"
#include "lfs/tables/directory.hpp"
#include "lfs/tables/inode_table.hpp"

namespace tracklfs::check {

std::string list_unverified(const InodeGraph& graph, std::span<const SalvagedNode> salvaged,
                            uint64_t max_bytes) {
  static constexpr std::string_view kCutShort = "There is no room to list the rest.\n";
  std::string ranges;
  std::vector<InodeNumber> numbers;
  for (const SalvagedNode& node : salvaged) {
    if (node.owner.tree == lfs::TreeKind::kInodeTable && !node.unverified.empty()) {
      const std::vector<InodeNumber> concerned = node.inodes_concerned();
      ranges += fmt::format("Inodes {} to {} could not be verified.\n", concerned.front().value,
                            concerned.back().value);
      numbers.insert(numbers.end(), concerned.begin(), concerned.end());
    }
  }
  if (ranges.empty()) {
    return {};
  }
  std::string text =
      ranges + "These files, and the names in these directories, may be older versions:\n";
  for (const InodeNumber number : numbers) {
    for (const std::string& path :
         graph.find(number) != nullptr ? graph.paths_of(number) : std::vector<std::string>()) {
      const std::string line = printable(path) + "\n";
      if (text.size() + line.size() + kCutShort.size() > max_bytes) {
        return text.append(kCutShort);
      }
      text += line;
    }
  }
  return text;
}

std::vector<std::string> recall_unverified_lists(lfs::Volume& volume) {
  const uint64_t seed = volume.superblock().hash_seed;
  std::vector<std::string> reminders;
  uint64_t key = 0;  // a miss resumes here
  try {
    lfs::RawAccess(volume).store.transact([&](const lfs::Transaction& tx) {
      const lfs::InodeReader table(tx, tx.live());
      const lfs::Inode root = table.get(lfs::kRootInode);
      const auto home = lfs::DirectoryReader(tx, root, seed).find(InodeGraph::kLostAndFound);
      if (!home) {
        return;
      }
      const lfs::Inode directory = table.get(home->inode);
      const lfs::DirectoryReader reader(tx, directory, seed);
      while (const auto entries = reader.read_on(key)) {
        for (const lfs::BucketEntry& entry : *entries) {
          if (entry.name.starts_with(kUnverifiedList)) {
            reminders.push_back(fmt::format(
                "/{}/{}: an earlier repair could not verify the files that it lists; check or "
                "restore them, and delete it",
                InodeGraph::kLostAndFound, entry.name));
          }
        }
      }
    });
  } catch (const Error&) {
    return reminders;  // the diagnosis reports the damage
  }
  return reminders;
}

}  // namespace tracklfs::check
