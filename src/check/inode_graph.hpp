#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "check/check.hpp"
#include "lfs/format/bucket.hpp"
#include "lfs/format/inode.hpp"
#include "lfs/types.hpp"

namespace tracklfs::check {

// The inodes of a volume, and how its directories tie them together.
class InodeGraph {
 public:
  struct Member {
    InodeNumber number;
    InodeNumber parent;  // as its inode has it
    InodeNumber named_in;
    uint32_t type = 0;
    uint32_t links = 0;  // as its inode has it
    uint32_t counted_links = 0;
    bool reached = false;
    bool nameless = false;  // belongs in lost+found

    bool is_directory() const { return type == S_IFDIR; }
    bool is_orphan() const { return counted_links == 0; }
    bool is_miscounted() const {
      return links != counted_links || (is_directory() && links > 0 && parent != named_in);
    }
  };
  struct Entry {
    std::string name;
    InodeNumber inode;
    uint32_t type = 0;
  };

  using BucketVisitor = std::function<void(BlockIndex, const lfs::Block&)>;
  // Visits a directory's buckets. False if its tree is flawed.
  using BucketSource = std::function<bool(InodeNumber, const lfs::Inode&, const BucketVisitor&)>;

  explicit InodeGraph(uint64_t hash_seed) : hash_seed_(hash_seed) {}

  // In rising order.
  void add(InodeNumber number, const lfs::Inode& inode);
  // Only directories' names are kept unless they are asked for, before trace().
  void want_path(InodeNumber number) { names_.try_emplace(number); }
  // Follows the names from the root, and then from each directory that this did not reach.
  void trace(const BucketSource& source, std::vector<Finding>& findings);

  const std::deque<Member>& members() const { return members_; }
  const Member* find(InodeNumber number) const;
  uint64_t directories() const { return directories_.size(); }
  bool root_is_lost() const { return root_is_lost_; }
  // The directories that have to be made anew, each with the entries that are good.
  const std::map<InodeNumber, std::vector<Entry>>& rebuilds() const { return rebuilds_; }
  // As it will be after a repair.
  std::string path_of(InodeNumber number) const;
  // That, and the paths of its other hard links.
  std::vector<std::string> paths_of(InodeNumber number) const;

  static constexpr std::string_view kLostAndFound = "lost+found";
  static std::string found_name(InodeNumber number) { return fmt::format("#{}", number.value); }

 private:
  struct Listing {
    std::vector<Entry> entries;
    uint64_t keys_covered = 0;
    bool sound = true;
  };

  Member* find(InodeNumber number);
  void read_bucket(BlockIndex index, const lfs::Block& block, const lfs::Inode& inode,
                   Listing& listing) const;
  void trace_from(Member& top, const BucketSource& source, std::vector<Finding>& findings);
  bool accept(Member& directory, Entry& entry, std::vector<Finding>& findings);
  Member& topmost_unreached(Member& directory);

  const uint64_t hash_seed_;
  std::deque<Member> members_;
  std::map<InodeNumber, lfs::Inode> directories_;
  std::map<InodeNumber, std::string> names_;
  std::map<InodeNumber, std::vector<std::string>> other_paths_;
  std::map<InodeNumber, std::vector<Entry>> rebuilds_;
  bool root_is_lost_ = false;
};

}  // namespace tracklfs::check
