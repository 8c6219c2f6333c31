// The stream that carries a snapshot to another volume: a preamble, then checksummed frames.
#pragma once

#include <functional>
#include <vector>

#include "lfs/format/inode.hpp"
#include "lfs/format/snapshot.hpp"

namespace tracklfs::lfs {

inline constexpr uint32_t kStreamVersion = 1;
inline constexpr uint64_t kMaxFrameBlocks = 256;

// All from kXattrs to kAddEntry, and from kExtras on, concern the inode of the last kInode.
enum class FrameType : uint32_t {
  kBegin = 1,
  kFree = 2,
  kInode = 3,
  kXattrs = 4,  // all of them, encoded as in records
  kData = 5,
  kHole = 6,
  kReservation = 7,
  kRemoveEntry = 8,
  kAddEntry = 9,
  kEnd = 10,
  kExtras = 11,
  kCluster = 12,      // a DataFrame, then a compressed cluster as it is stored
  kCompression = 13,  // the setting, where it has changed
};

struct BeginFrame {
  Uuid identity;
  Uuid base_identity;  // zeros in a full stream
  le64s created_seconds;
  le32 flags;  // as in SnapshotRecord
  std::array<char, kMaxSnapshotNameBytes> name;
  std::array<char, kMaxSnapshotNameBytes> base_name;  // for messages
};

struct FreeFrame {
  le64 inode;
};

// A new symlink's target follows.
struct InodeFrame {
  static constexpr uint32_t kNew = 1;  // it replaces whatever had its number

  le64 inode;
  le32 flags;
  le32 incarnation;
  le32 mode;
  le32 links;
  le32 uid;
  le32 gid;
  le32 device;
  le64 size;
  le64 parent;
  DiskTime atime;
  DiskTime mtime;
  DiskTime ctime;
};

// Sent where it has changed. A new inode starts with zeros.
struct ExtrasFrame {
  le32 flags;
  ShortTime btime;
};

// The bytes follow. The rest of their last block is zeros.
struct DataFrame {
  le64 first_block;
};

// Of a hole or a reservation.
struct RangeFrame {
  le64 first_block;
  le64 blocks;
};

// The name follows.
struct EntryFrame {
  le64 inode;
  le32 type;  // the S_IFMT bits
};

enum class StreamForm {
  kAsStored,
  kPlain,  // without clusters or settings of compression
};

// Takes all the bytes, or throws.
using StreamSink = std::function<void(Bytes)>;
// Gives at least one byte, or none at the end.
using StreamSource = std::function<size_t(MutableBytes)>;

class FrameWriter {
 public:
  explicit FrameWriter(const StreamSink& sink);

  void write(FrameType type, Bytes fields, Bytes rest = {});
  void flush();
  uint64_t bytes() const { return bytes_; }

 private:
  void append(Bytes bytes);

  const StreamSink& sink_;
  std::vector<std::byte> buffer_;
  uint32_t checksum_ = 0;
  uint64_t bytes_ = 0;
};

// Whatever is wrong with the stream throws EBADMSG, or ENOTSUP if it is of a later version.
class FrameReader {
 public:
  explicit FrameReader(const StreamSource& source);

  // The frame has been verified. What it holds lasts until the next call.
  FrameType next();
  // Takes the fields at the start of the frame.
  template <DiskLayout T>
  const T& take() {
    require(payload_.size() >= sizeof(T), "a frame is too short");
    return view_as<T>(std::exchange(payload_, payload_.subspan(sizeof(T))));
  }
  Bytes rest() const { return payload_; }
  // Waits for the source to end.
  void require_end();

  void require(bool holds, std::string_view fault) const;
  uint64_t bytes() const { return bytes_; }

 private:
  bool fill(size_t count);
  Bytes read(size_t count);

  const StreamSource& source_;
  std::vector<std::byte> buffer_;
  MutableBytes unread_;
  Bytes payload_;
  uint32_t checksum_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace tracklfs::lfs
