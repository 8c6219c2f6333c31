// Seeded random operations, compared with a file system made of maps and strings.
#include <fmt/format.h>

#include <map>

#include "lfs/test_volume.hpp"
#include "support/sample_data.hpp"

namespace tracklfs::test {
namespace {

struct ModelNode;
using NodeRef = std::shared_ptr<ModelNode>;

struct ModelNode {
  InodeNumber inode;
  uint32_t type = S_IFREG;
  std::string bytes;
  std::map<std::string, NodeRef> entries;
  std::map<std::string, std::string> xattrs;
};

bool is_within(const NodeRef& node, const NodeRef& top) {
  return node == top || std::ranges::any_of(top->entries, [&](const auto& entry) {
           return is_within(node, entry.second);
         });
}

class ModelRun {
 public:
  ModelRun(uint64_t seed, TestSetup setup) : random_(seed), disk_(std::move(setup)) {}

  void run(unsigned operations) {
    for (unsigned done = 0; done < operations && !testing::Test::HasFailure(); ++done) {
      operate();
      disk_.clock.sleep_for(std::chrono::milliseconds(random_.below(20)));
      if (random_.chance(0.3)) {
        disk_.housekeeper->step();
      }
      if (random_.chance(0.002)) {
        random_.chance(0.5) ? disk_->close() : disk_->syncer().sync_all();
        disk_.mount();
        compare(root_);
      }
    }
    disk_.remount();
    compare(root_);
    EXPECT_GT(disk_.cost().cleaned_segments, 0U);
  }

  void expect_deleting_frees_everything() {
    remove_all_in(root_);
    disk_.housekeeper->rest();
    disk_.remount();
    const Totals totals = disk_.totals();
    EXPECT_EQ(totals.data_blocks, 0U);
    EXPECT_EQ(totals.inodes, 1U);
    EXPECT_EQ(totals.live_sectors, 2 * (totals.metadata_blocks + 1) * kSectorsPerBlock);
  }

 private:
  struct Place {
    NodeRef directory;
    std::string name;
    NodeRef node;  // null if the name is free
  };

  Place pick() {
    for (NodeRef directory = root_;;) {
      const uint64_t number = random_.below(12);
      const std::string name = fmt::format("{:-<{}}", number, number == 0 ? kMaxNameBytes : 2);
      const auto found = directory->entries.find(name);
      const NodeRef node = found == directory->entries.end() ? nullptr : found->second;
      if (!node || node->type != S_IFDIR || random_.chance(0.2)) {
        return {directory, name, node};
      }
      directory = node;
    }
  }

  uint64_t any_length() { return 1 + random_.below(uint64_t{2} << random_.below(19)); }

  void operate() {
    const Place place = pick();
    const uint64_t choice = random_.below(100);
    if (!place.node) {
      choice < 90 ? create(place, choice < 6 ? S_IFDIR : S_IFREG) : link(place);
    } else if (choice < 5) {
      remove(place);
    } else if (choice < 12) {
      rename(place, pick());
    } else if (choice < 16) {
      set_xattr(*place.node);
    } else if (choice < 24) {
      disk_->syncer().sync_file(place.node->inode);
    } else if (place.node->type == S_IFREG) {
      use_file(*place.node, choice);
    }
  }

  void use_file(ModelNode& file, uint64_t choice) {
    const uint64_t offset = random_.chance(0.3) ? file.bytes.size() % kMiB : any_length() - 1;
    const uint64_t length = any_length();
    if (choice < 30) {
      if (fits([&] { disk_->inodes().change(file.inode, {.size = offset}); })) {
        file.bytes.resize(offset);
      }
    } else if (choice < 35) {
      disk_->files().punch_hole(file.inode, offset, length);
      const uint64_t start = std::min(offset, file.bytes.size());
      std::fill_n(file.bytes.data() + start, std::min(length, file.bytes.size() - start), '\0');
    } else if (choice < 38) {
      fits([&] { disk_->files().reserve(file.inode, offset, length, true); });
    } else if (choice < 50) {
      EXPECT_TRUE(disk_.read(file.inode, offset, length) ==
                  file.bytes.substr(std::min(offset, file.bytes.size()), length));
    } else {
      std::string text = disk_.setup.volume.compression.is_on() ? assorted_text(random_, length)
                                                                : random_text(random_, length);
      if (fits([&] { text.resize(disk_.write(file.inode, offset, text)); })) {
        file.bytes.resize(std::max(file.bytes.size(), offset + text.size()));
        file.bytes.replace(offset, text.size(), text);
      }
    }
  }

  // Only a volume that is really full may refuse.
  template <typename Work>
  bool fits(const Work& work) {
    const int error = error_from(work);
    if (error != 0) {
      EXPECT_EQ(error, ENOSPC);
      EXPECT_LT(disk_->space().available_blocks, 256U);
    }
    return error == 0;
  }

  void create(const Place& place, uint32_t type) {
    fits([&] {
      const InodeNumber inode = disk_.create(place.name, type, place.directory->inode);
      place.directory->entries[place.name] = std::make_shared<ModelNode>(ModelNode{inode, type});
    });
  }

  void link(const Place& place) {
    if (const NodeRef file = pick().node; file && file->type == S_IFREG) {
      fits([&] {
        disk_->names().link(file->inode, place.directory->inode, place.name);
        disk_->inodes().forget(file->inode, 1);
        place.directory->entries[place.name] = file;
      });
    }
  }

  void remove(const Place& place) {
    const int error = error_from([&] {
      place.node->type == S_IFDIR
          ? disk_->names().remove_directory(place.directory->inode, place.name)
          : disk_->names().unlink(place.directory->inode, place.name);
      place.directory->entries.erase(place.name);
    });
    EXPECT_EQ(error, place.node->entries.empty() ? 0 : ENOTEMPTY);
  }

  void remove_all_in(const NodeRef& directory) {
    while (!directory->entries.empty() && !testing::Test::HasFailure()) {
      const auto [name, node] = *directory->entries.begin();
      remove_all_in(node);
      remove({directory, name, node});
    }
  }

  void rename(const Place& from, const Place& to) {
    const bool exchange = to.node && random_.chance(0.3);
    const bool possible =
        from.node == to.node ||
        (!is_within(to.directory, from.node) &&
         (!to.node || (exchange ? !is_within(from.directory, to.node)
                                : to.node->type == from.node->type && to.node->entries.empty())));
    const int error = error_from([&] {
      disk_->names().rename(from.directory->inode, from.name, to.directory->inode, to.name,
                            exchange ? RenameMode::kExchange : RenameMode::kReplace);
    });
    ASSERT_EQ(error == 0, possible) << error_text(error);
    if (possible && from.node != to.node) {
      from.directory->entries.erase(from.name);
      to.directory->entries[to.name] = from.node;
      if (exchange) {
        from.directory->entries[from.name] = to.node;
      }
    }
  }

  void set_xattr(ModelNode& node) {
    const std::string name = fmt::format("user.{}", random_.below(3));
    const std::string value = random_text(random_, any_length() % 9000);
    if (fits([&] { disk_->inodes().change(node.inode, {.xattrs = {{name, value}}}); })) {
      node.xattrs[name] = value;
    }
  }

  void compare(const NodeRef& node) {
    std::map<std::string, std::string> xattrs;
    for (const Xattr& xattr : disk_->inodes().xattrs(node->inode)) {
      xattrs[xattr.name] = xattr.value;
    }
    EXPECT_TRUE(xattrs == node->xattrs);
    const Stat stat = disk_->inodes().stat(node->inode);
    ASSERT_EQ(stat.mode & S_IFMT, node->type);
    if (node->type == S_IFREG) {
      EXPECT_EQ(stat.links, node.use_count());
      EXPECT_TRUE(disk_.read(node->inode) == node->bytes) << "inode " << node->inode.value;
      return;
    }
    std::map<std::string, uint64_t> listed;
    for (uint64_t cookie = 0;;) {
      const std::vector<DirectoryEntry> entries = disk_->names().list(node->inode, cookie, 5);
      if (entries.empty()) {
        break;
      }
      for (const DirectoryEntry& entry : entries) {
        EXPECT_TRUE(listed.emplace(entry.name, entry.inode.value).second);
        cookie = entry.cookie;
      }
    }
    ASSERT_EQ(listed.size(), node->entries.size() + 2);
    for (const auto& [name, child] : node->entries) {
      ASSERT_EQ(listed[name], child->inode.value);
      compare(child);
    }
  }

  Random random_;
  TestVolume disk_;
  NodeRef root_ = std::make_shared<ModelNode>(ModelNode{kRootInode, S_IFDIR});
};

// TRACKLFS_MODEL_SEEDS=N tries N seeds.
void match_model(const TestSetup& setup) {
  const char* asked = std::getenv("TRACKLFS_MODEL_SEEDS");
  const uint64_t seeds = asked != nullptr ? std::stoull(asked) : 1;
  for (uint64_t seed = 1; seed <= seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    ModelRun run(seed, setup);
    run.run(6000);
    run.expect_deleting_frees_everything();
  }
}

TEST(Model, MatchesOnAVolumeThatFillsUp) {
  match_model({.device_bytes = 16 * kMiB});
}

TEST(Model, MatchesWithTheSmallestCacheOnLargeSectors) {
  match_model({.device_bytes = 20 * kMiB,
               .sector_bytes = 4096,
               .volume = {.cache_bytes = kMinCacheBytes, .seed = 1}});
}

TEST(Model, MatchesWithZstdOnAVolumeThatFillsUp) {
  match_model(
      {.device_bytes = 16 * kMiB,
       .volume = {
           .cache_bytes = 4 * kMiB, .compression = {Compression::Method::kZstd, 1}, .seed = 1}});
}

TEST(Model, MatchesWithLz4OnLargeSectors) {
  match_model(
      {.device_bytes = 16 * kMiB,
       .sector_bytes = 4096,
       .volume = {
           .cache_bytes = kMinCacheBytes, .compression = {Compression::Method::kLz4}, .seed = 1}});
}

TEST(Model, MatchesOnAnEmulatedDriveWithAFastBand) {
  match_model({.model = "atlas10k", .cleaner = {.fast_band = true}});
}

TEST(Model, MatchesWithOneGreedyHead) {
  match_model({.device_bytes = 20 * kMiB, .cleaner = {.policy = "greedy", .heads = 1}});
}

}  // namespace
}  // namespace tracklfs::test
