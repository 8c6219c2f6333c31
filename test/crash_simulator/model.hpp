// A trivial file system that also knows what a crash may leave of unsynced writes.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lfs/format/pointer.hpp"
#include "lfs/types.hpp"
#include "support/layers.hpp"

namespace tracklfs::lfs {
class Volume;
}  // namespace tracklfs::lfs

namespace tracklfs::test {

struct ModelBlock {
  Block bytes{};
  uint32_t digest = 0;
};

// The bytes of a file. Writes add to the versions that a block may hold. Zeroing rules out those
// that lack its zeros, and never makes up a version that the block did not have.
class ModelContents {
 public:
  using Versions = std::vector<std::shared_ptr<const ModelBlock>>;  // the last is the current one

  uint64_t size() const { return size_; }
  const std::map<BlockIndex, Versions>& blocks() const { return blocks_; }
  // Whether `offset` lies strictly inside a block that has unsynced writes.
  bool splits_unsynced_block(uint64_t offset) const;

  void write(uint64_t offset, Bytes data);
  void zero(uint64_t offset, uint64_t end);
  void resize(uint64_t size);
  void extend(uint64_t size);
  // From now on only the current contents will do.
  void make_durable();
  bool is_durable() const { return durable_; }

  // `digests` has every block that is not all zeros. Empty if a crash may leave that.
  std::string mismatch(uint64_t size, const std::map<BlockIndex, uint32_t>& digests) const;
  // Keeps only what has been seen, which was no mismatch.
  void adopt(uint64_t size, const std::map<BlockIndex, uint32_t>& digests);

 private:
  std::map<BlockIndex, Versions> blocks_;
  uint64_t size_ = 0;
  uint64_t min_size_ = 0;
  bool durable_ = true;
};

struct ModelNode {
  uint32_t mode = 0;
  uint32_t uid = 0;
  std::string symlink_target;
  std::map<std::string, std::string> xattrs;
  ModelContents contents;
};

// What a volume shows at one path.
struct Sighting {
  Stat stat;
  std::string symlink_target;
  std::map<std::string, std::string> xattrs;
  std::map<BlockIndex, uint32_t> digests;
  bool whole = true;  // false if some of it gave an error
};
using Sightings = std::map<std::string, Sighting>;
using SnapshotSightings = std::map<std::string, Sightings>;  // by the snapshot's name

// Zeros have the digest 0.
uint32_t digest_of(Bytes block);
constexpr uint32_t digest_from(uint32_t checksum) {
  return checksum | 2;
}

// Reads everything. With `tolerant`, what gives an error is left out and marked, and a block that
// does has the digest kUnreadable.
Sightings look_at(Volume& volume, bool tolerant = false);
inline constexpr uint32_t kUnreadable = 1;
// The same, but it takes the checksums in the pointers for the blocks. It is quicker, and as good
// once the checker has compared the two.
Sightings look_at_checksums(Volume& volume);
Sightings look_at_snapshot(Volume& volume, std::string_view name, bool tolerant = false);
SnapshotSightings look_at_snapshots(Volume& volume, bool by_checksums = false);

// Cheap to copy: copies share their names and nodes until one changes. The root's path is "".
class Model {
 public:
  using Id = uint64_t;
  using Names = std::map<std::string, Id>;

  Model();

  const Names& names() const { return *names_; }
  const ModelNode& node(Id id) const { return *nodes_.at(id); }
  ModelNode& edit(Id id);
  Id add(ModelNode node);
  bool is_directory(const std::string& path) const;
  bool has_children(const std::string& path) const;

  void link(const std::string& path, Id id) { edit_names()[path] = id; }
  void unlink(const std::string& path) { edit_names().erase(path); }
  void rename(const std::string& from, const std::string& to, bool exchange);
  void make_all_durable();

  // Empty if a crash may leave what was seen.
  std::string mismatch(const Sightings& seen) const;
  void adopt(const Sightings& seen);

 private:
  Names& edit_names();

  std::shared_ptr<Names> names_ = std::make_shared<Names>();
  std::vector<std::shared_ptr<ModelNode>> nodes_;  // by their ids; null once they are gone
};

}  // namespace tracklfs::test
