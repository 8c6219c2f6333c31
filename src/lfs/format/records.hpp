// The journal's records. Each is one atomic change, and holds all that is needed to repeat it.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "lfs/format/pointer.hpp"
#include "lfs/types.hpp"

namespace tracklfs::lfs {

struct EntryName {
  InodeNumber directory;
  std::string name;
};

struct FileId {
  InodeNumber inode;
  uint32_t incarnation = 0;
};

struct CreateRecord {
  EntryName entry;  // an empty name makes an orphan
  FileId file;
  NewInode inode;
};

struct LinkRecord {
  EntryName entry;
  FileId file;
};

struct UnlinkRecord {
  EntryName entry;
  bool directory = false;
};

struct RenameRecord {
  EntryName from;
  EntryName to;
  RenameMode mode = RenameMode::kReplace;
};

// Frees an orphan.
struct DeleteRecord {
  FileId file;
};

struct ChangeRecord {
  FileId file;
  InodeChange change;
};

// Sets the access time.
struct AccessRecord {
  FileId file;
};

// Longer reservations take several records, which bounds the index nodes that each one dirties.
inline constexpr uint64_t kMaxReservationBytes = 32 * kMiB;

struct RangeRecord {
  FileId file;
  uint64_t offset = 0;
  uint64_t length = 0;
  bool zero = false;
  bool reserve = false;
  bool keep_size = false;
};

struct ImmediateWrite {
  BlockIndex index;
  std::string bytes;  // without the zeros at its end
};

struct IndirectWrite {
  BlockIndex index;
  Pointer pointer{};  // already durable
};

struct DataRecord {
  FileId file;
  uint64_t size = 0;  // the file is at least this long
  Timestamp mtime;
  std::vector<ImmediateWrite> immediate;
  std::vector<IndirectWrite> indirect;
};

struct FlagsRecord {
  FileId file;
  uint8_t flags = 0;
};

// A rename that leaves a new file, the whiteout, under the old name.
struct WhiteoutRecord {
  RenameRecord rename;
  FileId file;
  Whiteout owners;
};

struct CompressionRecord {
  FileId file;
  Compression compression;
};

// The order is part of the format.
using Operation = std::variant<CreateRecord, LinkRecord, UnlinkRecord, RenameRecord, DeleteRecord,
                               ChangeRecord, AccessRecord, RangeRecord, DataRecord, FlagsRecord,
                               WhiteoutRecord, CompressionRecord>;

struct Record {
  Timestamp time;
  Operation operation;
};

// A commit's payload is the number of its first record, then the encoded records.
struct RecordBatch {
  uint64_t first_number = 0;
  std::vector<Record> records;
};

// The incompatible feature that a volume must have before its journal may hold this, or 0.
uint64_t feature_needed_by(const Operation& operation);
// Whether it gives an extended attribute a value.
bool sets_xattr(const Operation& operation);

std::string encode_record(const Record& record);
std::string encode_batch_header(uint64_t first_number);
std::string encode_xattrs(const std::vector<Xattr>& xattrs);

// These throw EIO for malformed bytes.
RecordBatch decode_batch(Bytes payload);
std::vector<Xattr> decode_xattrs(Bytes bytes);

// One line, for people.
std::string describe(const Record& record);

}  // namespace tracklfs::lfs
