#include "lfs/stream/streams.hpp"

#include <algorithm>

#include "base/printable.hpp"
#include "lfs/stream/receiver.hpp"
#include "lfs/stream/sender.hpp"
#include "lfs/tables/inode_table.hpp"

namespace tracklfs::lfs {
namespace {

using PaddedName = std::array<char, kMaxSnapshotNameBytes>;

PaddedName padded_name(std::string_view name) {
  PaddedName bytes{};
  std::ranges::copy(name, bytes.begin());
  return bytes;
}

std::string unpadded_name(const PaddedName& bytes) {
  return {bytes.begin(), std::ranges::find(bytes, '\0')};
}

// Entries and links are reported as paths that come and go, with the times that they move.
bool is_modified(InodePair pair) {
  Inode& after = pair.after;
  after.ctime = pair.before.ctime;
  after.links = pair.before.links;
  after.parent = pair.before.parent;
  if (after.is_directory()) {
    after.size = pair.before.size;
    after.mtime = pair.before.mtime;
    after.directory_depth = pair.before.directory_depth;
    after.contents = pair.before.contents;
  }
  return pair.is_same_file() && pair.differs_in_more_than_access_time();
}

std::string path_below(const std::string& directory, std::string_view name) {
  return fmt::format("{}/{}", directory == "/" ? "" : directory, name);
}

}  // namespace

std::string Streams::path_in(const SnapshotInfo& snapshot, InodeNumber inode) {
  const std::string path = names_.path_of(in_snapshot(snapshot_of(snapshot.root), inode));
  const std::string root = fmt::format("/{}/{}", kSnapshotsName, snapshot.name);
  if (!path.starts_with(root)) {
    return fmt::format("inode {}", inode.value);
  }
  return path == root ? "/" : path.substr(root.size());
}

// One pass over a directory names all its files. One that was linked from there and then unlinked
// has a name that nothing leads to.
void Streams::add_modified(const SnapshotInfo& snapshot, InodeNumber directory,
                           std::set<InodeNumber> inodes, std::vector<ChangedPath>& paths) {
  static constexpr size_t kEntriesAtOnce = 1024;
  const std::string prefix = path_in(snapshot, directory);
  for (uint64_t cookie = 2; !inodes.empty() && prefix.starts_with('/');) {
    const std::vector<DirectoryEntry> entries =
        names_.list(in_snapshot(snapshot_of(snapshot.root), directory), cookie, kEntriesAtOnce);
    if (entries.empty()) {
      break;
    }
    for (const DirectoryEntry& entry : entries) {
      if (inodes.erase(in_snapshot(0, entry.inode)) > 0) {
        paths.push_back({ChangedPath::Change::kModified, path_below(prefix, entry.name)});
      }
    }
    cookie = entries.back().cookie;
  }
  for (const InodeNumber inode : inodes) {
    paths.push_back({ChangedPath::Change::kModified, path_in(snapshot, inode)});
  }
}

std::vector<ChangedPath> Streams::diff(std::string_view before, std::string_view after,
                                       std::optional<BlockIndex>& from) {
  static constexpr size_t kPathsAtOnce = 4096;
  const SnapshotInfo older = snapshots_.find(before);
  const SnapshotInfo newer = snapshots_.find(after);
  Comparison comparison(parts_.store, parts_.super.hash_seed, older.generation, newer.generation);
  std::vector<ChangedPath> paths;
  const auto add_entries = [&](ChangedPath::Change change, const SnapshotInfo& snapshot,
                               InodeNumber number, const Inode& one, const Inode& other) {
    std::optional<std::string> prefix;
    if (one.is_directory()) {
      comparison.for_each_entry_only_in(one, other,
                                        [&](InodeNumber, uint32_t, const std::string& name) {
                                          prefix = prefix ? prefix : path_in(snapshot, number);
                                          paths.push_back({change, path_below(*prefix, name)});
                                        });
    }
  };
  std::map<InodeNumber, std::set<InodeNumber>> modified;  // by their directories
  for (size_t files = 0; from && files + paths.size() < kPathsAtOnce;) {
    for (const InodePair& pair : comparison.next_inodes(from)) {
      const bool same = pair.is_same_file();
      add_entries(ChangedPath::Change::kRemoved, older, pair.number, pair.before,
                  same ? pair.after : Inode{});
      add_entries(ChangedPath::Change::kAdded, newer, pair.number, pair.after,
                  same ? pair.before : Inode{});
      // A file that took both the number and the name of another changes no entry.
      const bool replaced = !same && !pair.before.is_free() && !pair.after.is_free() &&
                            path_in(older, pair.number) == path_in(newer, pair.number);
      if (replaced || is_modified(pair)) {
        modified[{pair.after.parent}].insert(pair.number);
        ++files;
      }
    }
  }
  for (auto& [directory, inodes] : modified) {
    add_modified(newer, directory, std::move(inodes), paths);
  }
  return paths;
}

uint64_t Streams::send(std::string_view name, const std::optional<std::string>& since,
                       const StreamSink& sink, const Progress& progress, StreamForm form) {
  const SnapshotInfo snapshot = snapshots_.find(name);
  const SnapshotInfo base = since ? snapshots_.find(*since) : SnapshotInfo{};
  if (base.generation >= snapshot.generation) {
    fail(EINVAL, "snapshot {} is not older than {}", base.name, snapshot.name);
  }
  Comparison comparison(parts_.store, parts_.super.hash_seed, base.generation, snapshot.generation);
  FrameWriter writer(sink);
  FrameQueue queue(parts_, comparison, writer);
  const uint64_t total_bytes = since ? 0 : snapshot.data_blocks * kBlockBytes;
  Sender sender(comparison, queue, form, [&] {
    if (!carry_on(progress, since ? writer.bytes() : queue.written_blocks() * kBlockBytes,
                  total_bytes)) {
      fail(EINTR, "interrupted");
    }
  });
  const BeginFrame begin{
      snapshot.identity,          base.identity,
      snapshot.created_seconds,   snapshot.automatic ? SnapshotRecord::kAutomatic : 0U,
      padded_name(snapshot.name), padded_name(base.name)};
  writer.write(FrameType::kBegin, bytes_of(begin));
  writer.flush();  // so that a receiver that must refuse does so at once
  try {
    for (std::optional<BlockIndex> from = BlockIndex{0}; from;) {
      for (const InodePair& pair : comparison.next_inodes(from)) {
        sender.send(pair);
      }
    }
    queue.push(FrameType::kEnd, {});
    queue.flush();
  } catch (const FrameQueue::Damage& damage) {
    fail(EIO, "{} in snapshot {} is damaged; restore or delete that file, and send a new snapshot",
         printable(path_in(snapshot, damage.inode)), snapshot.name);
  }
  return writer.bytes();
}

std::optional<SnapshotInfo> Streams::find_base(const BeginFrame& begin) {
  const std::string name = unpadded_name(begin.name);
  std::optional<SnapshotInfo> base;
  for (const SnapshotInfo& snapshot : snapshots_.list()) {
    if (snapshot.identity == begin.identity) {
      fail(EEXIST, "the volume has already received snapshot {}", name);
    }
    if (snapshot.name == name) {
      fail(EEXIST, "the volume has another snapshot called {}; delete that first", name);
    }
    base = snapshot.identity == begin.base_identity ? snapshot : base;
  }
  if (!base && begin.base_identity != Uuid{}) {
    fail(ENOENT,
         "the stream holds only what changed since snapshot {}, which the volume has not received; "
         "send since one that both have",
         printable(unpadded_name(begin.base_name)));
  }
  return base;
}

void Streams::require_files_as_in(const std::optional<SnapshotInfo>& base) {
  const auto has_files = [](const Transaction& tx) {
    return InodeReader(tx, tx.visible()).get(kRootInode).size > 0;
  };
  if (!base && parts_.store.transact(has_files)) {
    fail(ENOTEMPTY, "a full stream needs a volume without files; empty it, or send with --since");
  }
  Comparison comparison(parts_.store, parts_.super.hash_seed, base ? base->generation : 0,
                        Comparison::kVisibleFiles);
  for (std::optional<BlockIndex> from = BlockIndex{0}; base && from;) {
    if (std::ranges::any_of(comparison.next_inodes(from),
                            &InodePair::differs_in_more_than_access_time)) {
      fail(ETXTBSY,
           "the volume's files have changed since snapshot {0}; send since a later one, or unmount "
           "it and run lfsctl snapshot rollback DEVICE {0}",
           base->name);
    }
  }
}

Streams::Received Streams::receive(const StreamSource& source, const Progress& progress,
                                   const std::function<void()>& require_unused) {
  FrameReader stream(source);
  stream.require(stream.next() == FrameType::kBegin, "it has no beginning");
  const auto begin = stream.take<BeginFrame>();
  const NewSnapshot wanted{unpadded_name(begin.name),
                           (begin.flags & SnapshotRecord::kAutomatic) != 0, begin.identity,
                           begin.created_seconds};
  stream.require(begin.identity != Uuid{}, "its snapshot has no identity");
  check_snapshot_name(wanted.name);
  const std::optional<SnapshotInfo> base = find_base(begin);
  // Programs that write would fail while the files are hidden, so a volume in use is refused first.
  require_files_as_in(base);

  const Generation receive = snapshots_.begin_receive();
  try {
    require_files_as_in(base);
    if (require_unused) {
      require_unused();
    }
    Receiver receiver(parts_, mutator_, stream, receive);
    for (FrameType type = stream.next(); type != FrameType::kEnd; type = stream.next()) {
      if (!carry_on(progress, stream.bytes(), 0)) {
        fail(EINTR, "interrupted");
      }
      receiver.apply(type);
    }
    receiver.finish();
    stream.require_end();
    return {snapshots_.finish_receive(receive, wanted), stream.bytes()};
  } catch (...) {
    if (mutator_.is_writable()) {
      snapshots_.abandon_receive(receive);
    }
    throw;
  }
}

}  // namespace tracklfs::lfs
