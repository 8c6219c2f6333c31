#include "check/inode_graph.hpp"

#include <algorithm>
#include <set>

#include "lfs/tables/operations.hpp"

namespace tracklfs::check {
namespace {

std::string joined_path(const std::string& directory, std::string_view name) {
  return fmt::format("{}{}{}", directory, directory == "/" ? "" : "/", name);
}

}  // namespace

void InodeGraph::add(InodeNumber number, const lfs::Inode& inode) {
  members_.push_back({.number = number,
                      .parent = {inode.parent},
                      .type = inode.mode & S_IFMT,
                      .links = inode.links});
  if (inode.is_directory()) {
    directories_.emplace(number, inode);
    want_path(number);
  }
}

const InodeGraph::Member* InodeGraph::find(InodeNumber number) const {
  const auto found = std::ranges::lower_bound(members_, number, {}, &Member::number);
  return found != members_.end() && found->number == number ? &*found : nullptr;
}

InodeGraph::Member* InodeGraph::find(InodeNumber number) {
  return const_cast<Member*>(std::as_const(*this).find(number));
}

std::string InodeGraph::path_of(InodeNumber number) const {
  static constexpr size_t kMaxPath = 64 * kKiB;
  std::string path;
  while (number != lfs::kRootInode) {
    const Member* member = find(number);
    const auto name = names_.find(number);
    if (member != nullptr && member->nameless) {
      return fmt::format("/{}/{}{}", kLostAndFound, found_name(number), path);
    }
    if (member == nullptr || name == names_.end() || name->second.empty() ||
        path.size() > kMaxPath) {
      return fmt::format("inode {}{}", number.value, path);
    }
    path.insert(0, "/" + name->second);
    number = member->named_in;
  }
  return path.empty() ? "/" : path;
}

std::vector<std::string> InodeGraph::paths_of(InodeNumber number) const {
  std::vector<std::string> paths{path_of(number)};
  if (const auto others = other_paths_.find(number); others != other_paths_.end()) {
    paths.insert(paths.end(), others->second.begin(), others->second.end());
  }
  return paths;
}

void InodeGraph::read_bucket(BlockIndex index, const lfs::Block& block, const lfs::Inode& inode,
                             Listing& listing) const {
  try {
    const lfs::Bucket bucket(block);
    listing.keys_covered += lfs::keys_in_bucket(bucket.depth());
    listing.sound &= bucket.depth() <= inode.directory_depth && index.value >> bucket.depth() == 0;
    for (const lfs::BucketEntry& entry : bucket.entries()) {
      lfs::check_name(entry.name);
      listing.sound &=
          round_down(entry.key, lfs::kKeyOrdinals) == lfs::first_key_of(entry.name, hash_seed_) &&
          lfs::bucket_index(entry.key, bucket.depth()) == index;
      listing.entries.push_back({std::string(entry.name), entry.inode, entry.type});
    }
  } catch (const Error&) {
    listing.sound = false;
  }
}

// False if the entry has to go.
bool InodeGraph::accept(Member& directory, Entry& entry, std::vector<Finding>& findings) {
  const auto report = [&](const char* what, bool loss) {
    findings.push_back({joined_path(path_of(directory.number), entry.name), what, loss});
  };
  Member* member = find(entry.inode);
  if (member == nullptr || member->type != entry.type) {
    report("it is lost, with its inode", true);
    return false;
  }
  if (member->is_directory() && member->reached) {
    report("it is a second name for a directory", false);
    return false;
  }
  if (!std::exchange(member->reached, true)) {
    member->named_in = directory.number;
    if (const auto name = names_.find(entry.inode); name != names_.end()) {
      name->second = entry.name;
    }
  } else if (names_.contains(entry.inode)) {
    other_paths_[entry.inode].push_back(joined_path(path_of(directory.number), entry.name));
  }
  member->counted_links += member->is_directory() ? 2 : 1;
  directory.counted_links += member->is_directory() ? 1 : 0;
  return true;
}

void InodeGraph::trace_from(Member& top, const BucketSource& source,
                            std::vector<Finding>& findings) {
  std::deque<Member*> pending{&top};
  for (; !pending.empty(); pending.pop_front()) {
    Member& directory = *pending.front();
    const lfs::Inode& inode = directories_.at(directory.number);
    Listing listing;
    const bool whole =
        source(directory.number, inode, [&](BlockIndex index, const lfs::Block& block) {
          read_bucket(index, block, inode, listing);
        });
    std::vector<Entry>& entries = listing.entries;
    const size_t listed = entries.size();
    std::ranges::stable_sort(entries, {}, &Entry::name);
    entries.erase(std::ranges::unique(entries, {}, &Entry::name).begin(), entries.end());
    const bool sound = whole && listing.sound && entries.size() == listed && listed == inode.size &&
                       listing.keys_covered == (listed == 0 ? 0 : lfs::keys_in_bucket(0));
    if (!sound) {
      const uint64_t missing = inode.size - std::min<uint64_t>(inode.size, entries.size());
      findings.push_back({path_of(directory.number),
                          fmt::format("the directory is damaged; lost names: {}", missing),
                          missing > 0});
    }
    std::vector<Entry> good;
    for (Entry& entry : entries) {
      if (accept(directory, entry, findings)) {
        if (entry.type == S_IFDIR) {
          pending.push_back(find(entry.inode));
        }
        good.push_back(std::move(entry));
      }
    }
    if (!sound || good.size() < listed) {
      rebuilds_[directory.number] = std::move(good);
    }
  }
}

InodeGraph::Member& InodeGraph::topmost_unreached(Member& directory) {
  std::set<InodeNumber> seen{directory.number};
  for (Member* top = &directory;;) {
    Member* parent = find(top->parent);
    if (parent == nullptr || !parent->is_directory() || parent->reached || parent->links == 0 ||
        !seen.insert(parent->number).second) {
      return *top;
    }
    top = parent;
  }
}

void InodeGraph::trace(const BucketSource& source, std::vector<Finding>& findings) {
  if (find(lfs::kRootInode) == nullptr) {
    root_is_lost_ = true;
    members_.push_front(
        {.number = lfs::kRootInode, .parent = lfs::kRootInode, .type = S_IFDIR, .links = 2});
    directories_.emplace(lfs::kRootInode, lfs::Inode{.mode = S_IFDIR});
    findings.push_back({"/", "the root directory is lost", true});
  }
  const auto start_at = [&](Member& top, uint32_t links) {
    top.reached = true;
    top.nameless = top.number != lfs::kRootInode && links > 0;
    top.named_in = top.number == lfs::kRootInode ? lfs::kRootInode : top.parent;
    top.counted_links = links;
    if (top.nameless) {
      findings.push_back({path_of(top.number), "it has lost its name", true});
    }
    if (top.is_directory()) {
      trace_from(top, source, findings);
    }
  };
  start_at(members_.front(), 2);
  for (Member& member : members_) {
    while (member.is_directory() && !member.reached) {
      const bool removed = member.links == 0 && directories_.at(member.number).size == 0;
      start_at(removed ? member : topmost_unreached(member), removed ? 0 : 2);
    }
  }
  for (Member& member : members_) {
    if (!member.reached) {
      start_at(member, member.links > 0 ? 1 : 0);
    }
    if (member.is_miscounted()) {
      findings.push_back(
          {path_of(member.number),
           member.links == member.counted_links
               ? "its inode names another directory as its parent"
               : fmt::format("it has {} links and not {}", member.counted_links, member.links)});
    }
  }
}

}  // namespace tracklfs::check
