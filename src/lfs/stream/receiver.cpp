#include "lfs/stream/receiver.hpp"

#include <algorithm>

#include "lfs/features.hpp"
#include "lfs/tables/contents.hpp"
#include "lfs/tables/directory.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/tables/operations.hpp"
#include "lfs/tables/xattrs.hpp"
#include "lfs/upkeep/snapshots.hpp"

namespace tracklfs::lfs {
namespace {

constexpr uint64_t kBlocksOfLargestFile = divide_up(kMaxFileBytes, kBlockBytes);

bool is_valid_time(const DiskTime& time) {
  return time.nanoseconds < 1'000'000'000;
}

void set_attributes(Inode& inode, const InodeFrame& frame) {
  inode.mode = frame.mode;
  inode.uid = frame.uid;
  inode.gid = frame.gid;
  inode.device = frame.device;
  inode.parent = frame.parent;
  inode.atime = frame.atime;
  inode.mtime = frame.mtime;
  inode.ctime = frame.ctime;
  // A directory's count follows from its entries.
  inode.links = inode.is_directory() ? std::max<uint32_t>(inode.links, 2) : frame.links.value();
}

}  // namespace

void Receiver::change(const std::function<void(Transaction&)>& body) {
  const auto unless_abandoned = [&](Transaction& tx) {
    require_receive(tx, receive_);
    body(tx);
  };
  mutator_.run(Mutator::Admission::kReceiving, unless_abandoned, [](Irreversible&) {});
}

void Receiver::apply(FrameType type) {
  switch (type) {
    case FrameType::kFree:
      return free_inode(next_inode(stream_.take<FreeFrame>().inode));
    case FrameType::kInode:
      return receive_inode();
    case FrameType::kExtras:
      return receive_extras();
    case FrameType::kXattrs:
      return receive_xattrs();
    case FrameType::kData:
      return receive_data();
    case FrameType::kCluster:
      return receive_cluster();
    case FrameType::kCompression:
      return receive_compression();
    case FrameType::kHole:
    case FrameType::kReservation:
      return receive_range(type == FrameType::kReservation);
    case FrameType::kRemoveEntry:
    case FrameType::kAddEntry:
      return receive_entry(type == FrameType::kAddEntry);
    default:
      stream_.require(false, "a frame is of no known type");
  }
}

InodeNumber Receiver::next_inode(uint64_t number) {
  stream_.require(number > number_.value && snapshot_of({number}) == 0, "inodes are out of order");
  type_ = 0;
  return number_ = {number};
}

Inode Receiver::stored_inode(InodeNumber number) {
  return parts_.store.transact([&](const Transaction& tx) {
    require_receive(tx, receive_);
    const Inode* inode = InodeReader(tx, tx.live()).find(number);
    return inode != nullptr ? *inode : Inode{};
  });
}

// A directory goes with its entries.
void Receiver::free_inode(InodeNumber number) {
  stream_.require(number != kRootInode, "it deletes the root");
  const Inode old = stored_inode(number);
  if (old.is_free()) {
    return;
  }
  uint64_t key = 0;
  const auto note_next_bucket = [&](const Transaction& tx) {
    const Inode& directory = InodeReader(tx, tx.live()).get(number);
    const auto entries = DirectoryReader(tx, directory, parts_.super.hash_seed).read_on(key);
    for (const BucketEntry& entry : entries.value_or(std::vector<BucketEntry>())) {
      ledger_.note_entry(number, entry.inode, entry.type, -1);
    }
    return entries.has_value();
  };
  while (old.is_directory() && parts_.store.transact(note_next_bucket)) {
  }
  ledger_.note_inode(number, old, -1);
  change([&](Transaction& tx) {
    InodeTable(tx).edit(number).links = 0;
    apply_record(tx, parts_.super, {{}, DeleteRecord{{number, old.incarnation}}});
  });
}

void Receiver::check_inode(const InodeFrame& frame, const Inode& old) const {
  const uint32_t type = frame.mode & S_IFMT;
  const bool is_root = number_ == kRootInode;
  stream_.require(is_valid_mode(frame.mode) && frame.flags <= InodeFrame::kNew && frame.links > 0 &&
                      frame.links <= kMaxLinks && frame.size <= kMaxFileBytes &&
                      snapshot_of({frame.parent}) == 0 && is_valid_time(frame.atime) &&
                      is_valid_time(frame.mtime) && is_valid_time(frame.ctime) &&
                      (!is_root || frame.parent == old.parent),
                  "an inode is malformed");
  if (frame.flags == InodeFrame::kNew && !is_root) {
    const std::string_view target = as_text(stream_.rest());
    stream_.require(S_ISLNK(type) != target.empty() && target.size() <= kMaxSymlinkBytes,
                    "a symbolic link is malformed");
  } else {
    stream_.require(old.links > 0 && (old.mode & S_IFMT) == type &&
                        (is_root || old.incarnation == frame.incarnation),
                    "it changes a file that its base lacks");
  }
}

// The root stays the volume's own, even in a full stream.
void Receiver::receive_inode() {
  const auto& frame = stream_.take<InodeFrame>();
  Inode old = stored_inode(next_inode(frame.inode));
  check_inode(frame, old);
  if (frame.flags == InodeFrame::kNew && number_ != kRootInode) {
    free_inode(number_);
    old = {};
  }
  Inode received{};
  change([&](Transaction& tx) {
    const uint32_t next_incarnation = tx.totals().next_incarnation;
    Inode& inode = old.is_free() ? InodeTable(tx).allocate({number_, frame.incarnation})
                                 : InodeTable(tx).edit(number_);
    tx.edit_totals().next_incarnation =
        std::max<uint32_t>(next_incarnation, tx.totals().next_incarnation);
    set_attributes(inode, frame);
    if (inode.is_file() && inode.size != frame.size) {
      ContentsWriter(tx, inode).resize(frame.size);
    } else if (inode.is_symlink() && old.is_free()) {
      inode.size = stream_.rest().size();
      ContentsWriter(tx, inode).patch(0, stream_.rest());
    } else if (number_ == kRootInode && frame.flags == InodeFrame::kNew) {
      clear_xattrs(tx, inode);
      inode.flags = 0;
      inode.btime = {};
      inode.compression = {};
    }
    received = inode;
  });
  ledger_.note_inode(number_, old, -1);
  ledger_.note_inode(number_, received, 1);
  if (received.is_directory() && (old.is_free() || old.parent != received.parent)) {
    placed_directories_.push_back(number_);
  }
  type_ = received.mode & S_IFMT;
  size_ = received.size;
}

void Receiver::receive_extras() {
  const auto& extras = stream_.take<ExtrasFrame>();
  stream_.require(type_ != 0 && extras.flags <= kKnownFlags, "an inode's flags are malformed");
  if (extras.flags != 0) {
    enable_feature(parts_, kFeatureFileFlags);
  }
  change([&](Transaction& tx) {
    Inode& inode = InodeTable(tx).edit(number_);
    inode.flags = static_cast<uint8_t>(extras.flags.value());
    inode.btime = extras.btime;
  });
}

void Receiver::receive_xattrs() {
  std::vector<Xattr> xattrs;
  try {
    xattrs = decode_xattrs(stream_.rest());
  } catch (const Error&) {
    stream_.require(false, "extended attributes are malformed");
  }
  stream_.require(type_ != 0 && stream_.rest().size() <= kMaxXattrTotalBytes,
                  "extended attributes are malformed");
  if (parts_.super.may_pack_xattrs() && !xattrs.empty()) {
    enable_feature(parts_, kFeaturePackedXattrs);
  }
  change([&](Transaction& tx) {
    write_xattrs(tx, InodeTable(tx).edit(number_), xattrs, parts_.shape.incompatible_features);
  });
}

void Receiver::receive_compression() {
  const Compression setting = stream_.take<Compression>();
  stream_.require((S_ISREG(type_) || S_ISDIR(type_)) && setting.is_valid(),
                  "a setting of compression is malformed");
  if (setting.is_set()) {
    enable_feature(parts_, kFeatureCompression);
  }
  change([&](Transaction& tx) { InodeTable(tx).edit(number_).compression = setting; });
}

void Receiver::receive_data() {
  const BlockIndex first{stream_.take<DataFrame>().first_block};
  const Bytes bytes = stream_.rest();
  stream_.require(S_ISREG(type_) && !bytes.empty() && first <= block_at(size_) &&
                      bytes.size() <= size_ - byte_offset(first),
                  "data lies outside its file");
  std::vector<std::shared_ptr<Block>> blocks;
  for (size_t offset = 0; offset < bytes.size(); offset += kBlockBytes) {
    copy_bytes(*blocks.emplace_back(std::make_shared<Block>()),
               bytes.subspan(offset, std::min(kBlockBytes, bytes.size() - offset)));
  }
  change([&](Transaction& tx) {
    ContentsWriter contents(tx, InodeTable(tx).edit(number_));
    for (size_t index = 0; index < blocks.size(); ++index) {
      contents.put(first + index, blocks[index]);
    }
  });
  parts_.meter.add(&CostTotals::user_bytes, bytes.size());
}

void Receiver::receive_cluster() {
  const BlockIndex first{stream_.take<DataFrame>().first_block};
  const Bytes bytes = stream_.rest();
  const UnpackedRef unpacked =
      bytes.size() <= kMaxStoredSectors * kSectorBytes ? unpack_cluster(bytes) : nullptr;
  const size_t place = first.value % kClusterBlocks;
  stream_.require(unpacked && unpacked->at(first) && (place == 0 || !unpacked->blocks[place - 1]),
                  "a compressed cluster is malformed");
  const uint64_t blocks = unpacked->members().count();
  const uint64_t end = divide_up(size_, kBlockBytes);
  stream_.require(S_ISREG(type_) && first.value < end && blocks <= end - first.value,
                  "data lies outside its file");
  const BlockIndex last = first + (blocks - 1);
  const uint64_t last_bytes = std::min(size_ - byte_offset(last), kBlockBytes);
  stream_.require(all_zero(Bytes(*unpacked->at(last)).subspan(last_bytes)),
                  "data lies outside its file");

  enable_feature(parts_, kFeatureCompression);
  store_cluster(first, {Packed::of(Pointer::Kind::kCompressed, bytes), unpacked});
  parts_.meter.add(&CostTotals::user_bytes, (blocks - 1) * kBlockBytes + last_bytes);
}

// As it came, unless it is too long for this volume's segments. Write-back then compresses its
// blocks anew. Where no setting asks for that, it is done here, or the copy would outgrow its
// source.
void Receiver::store_cluster(BlockIndex first, const Cluster& cluster) {
  const auto suits = [this](const Transaction& tx, const Cluster& each) {
    const uint64_t sectors = each.packed->sectors();
    return sectors < each.unpacked->members().count() * kSectorsPerBlock &&
           sectors <= parts_.space.max_cluster_sectors(tx);
  };
  std::optional<uint64_t> cut_to;
  parts_.store.transact([&](const Transaction& tx) {
    require_receive(tx, receive_);
    if (!suits(tx, cluster) &&
        !parts_.placer.compression_of(tx, InodeReader(tx, tx.live()).get(number_)).is_on()) {
      cut_to = parts_.space.max_cluster_sectors(tx);
    }
  });
  std::vector<Cluster> pieces;
  if (cut_to) {
    pieces = compressor_.compress(
        {method_of_cluster(cluster.packed->bytes)}, first,
        std::span(cluster.unpacked->blocks)
            .subspan(first.value % kClusterBlocks, cluster.unpacked->members().count()),
        *cut_to);
  }
  change([&](Transaction& tx) {
    ContentsWriter contents(tx, InodeTable(tx).edit(number_));
    contents.put_cluster(first, cluster, suits(tx, cluster));
    for (const Cluster& piece : pieces) {
      contents.put_cluster(first, piece, suits(tx, piece));
    }
  });
}

void Receiver::receive_range(bool reserve) {
  const auto& range = stream_.take<RangeFrame>();
  stream_.require(S_ISREG(type_) && range.first_block < kBlocksOfLargestFile && range.blocks > 0 &&
                      range.blocks <= kBlocksOfLargestFile - range.first_block &&
                      (!reserve || range.blocks <= kMaxFrameBlocks),
                  "a range lies outside its file");
  const BlockIndex first{range.first_block};
  change([&](Transaction& tx) {
    ContentsWriter contents(tx, InodeTable(tx).edit(number_));
    contents.punch(byte_offset(first), byte_offset(first + range.blocks));
    if (reserve) {
      contents.reserve(first, first + range.blocks);
    }
  });
}

void Receiver::receive_entry(bool add) {
  const auto& entry = stream_.take<EntryFrame>();
  const InodeNumber inode{entry.inode};
  const std::string_view name = as_text(stream_.rest());
  stream_.require(
      S_ISDIR(type_) && is_valid_name(name) && (number_ != kRootInode || name != kSnapshotsName),
      "a name is malformed");
  change([&](Transaction& tx) {
    Inode& directory = InodeTable(tx).edit(number_);
    DirectoryWriter entries(tx, directory, parts_.super.hash_seed);
    const std::optional<BucketEntry> found = entries.find(name);
    stream_.require(add ? !found : found && found->inode == inode && found->type == entry.type,
                    "a name does not fit its base");
    add ? entries.insert(name, inode, entry.type) : entries.erase(name);
    if (S_ISDIR(entry.type)) {
      add ? ++directory.links : --directory.links;
    }
  });
  ledger_.note_entry(number_, inode, entry.type, add ? 1 : -1);
}

// A cycle would have to include a directory that was placed. Each of those is passed once.
void Receiver::require_no_cycle() {
  const std::vector<InodeNumber>& placed = placed_directories_;
  std::vector<size_t> passed_by(placed.size(), SIZE_MAX);
  for (size_t walk = 0; walk < placed.size(); ++walk) {
    uint64_t steps_left =
        parts_.store.transact([](const Transaction& tx) { return tx.totals().inodes.value(); });
    for (InodeNumber at = placed[walk]; at != kRootInode; at = {stored_inode(at).parent}) {
      const auto found = std::ranges::lower_bound(placed, at);
      if (found != placed.end() && *found == at &&
          std::exchange(passed_by[found - placed.begin()],
                        std::min(passed_by[found - placed.begin()], walk)) < walk) {
        break;
      }
      stream_.require(steps_left-- > 0, "a directory lies within itself");
    }
  }
}

void Receiver::finish() {
  stream_.require(ledger_.is_balanced(), "its names and link counts disagree");
  require_no_cycle();
}

}  // namespace tracklfs::lfs
