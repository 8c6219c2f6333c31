#include "lfs/format/records.hpp"

#include <tuple>

#include "lfs/format/superblock.hpp"

namespace tracklfs::lfs {
namespace {

// The stored fields of each structure, in order. T may be const.
template <typename T>
auto fields_of(T& value) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, InodeNumber> || std::is_same_v<Plain, BlockIndex>) {
    return std::tie(value.value);
  } else if constexpr (std::is_same_v<Plain, Timestamp>) {
    return std::tie(value.seconds, value.nanoseconds);
  } else if constexpr (std::is_same_v<Plain, EntryName>) {
    return std::tie(value.directory, value.name);
  } else if constexpr (std::is_same_v<Plain, FileId>) {
    return std::tie(value.inode, value.incarnation);
  } else if constexpr (std::is_same_v<Plain, Xattr> || std::is_same_v<Plain, XattrEdit>) {
    return std::tie(value.name, value.value);
  } else if constexpr (std::is_same_v<Plain, NewInode>) {
    return std::tie(value.mode, value.uid, value.gid, value.device, value.symlink_target,
                    value.xattrs);
  } else if constexpr (std::is_same_v<Plain, InodeChange>) {
    return std::tie(value.permissions, value.uid, value.gid, value.size, value.atime, value.mtime,
                    value.xattrs);
  } else if constexpr (std::is_same_v<Plain, ImmediateWrite>) {
    return std::tie(value.index, value.bytes);
  } else if constexpr (std::is_same_v<Plain, IndirectWrite>) {
    return std::tie(value.index, value.pointer);
  } else if constexpr (std::is_same_v<Plain, CreateRecord>) {
    return std::tie(value.entry, value.file, value.inode);
  } else if constexpr (std::is_same_v<Plain, LinkRecord>) {
    return std::tie(value.entry, value.file);
  } else if constexpr (std::is_same_v<Plain, UnlinkRecord>) {
    return std::tie(value.entry, value.directory);
  } else if constexpr (std::is_same_v<Plain, RenameRecord>) {
    return std::tie(value.from, value.to, value.mode);
  } else if constexpr (std::is_same_v<Plain, DeleteRecord> || std::is_same_v<Plain, AccessRecord>) {
    return std::tie(value.file);
  } else if constexpr (std::is_same_v<Plain, ChangeRecord>) {
    return std::tie(value.file, value.change);
  } else if constexpr (std::is_same_v<Plain, RangeRecord>) {
    return std::tie(value.file, value.offset, value.length, value.zero, value.reserve,
                    value.keep_size);
  } else if constexpr (std::is_same_v<Plain, DataRecord>) {
    return std::tie(value.file, value.size, value.mtime, value.immediate, value.indirect);
  } else if constexpr (std::is_same_v<Plain, FlagsRecord>) {
    return std::tie(value.file, value.flags);
  } else if constexpr (std::is_same_v<Plain, WhiteoutRecord>) {
    return std::tie(value.rename, value.file, value.owners.uid, value.owners.gid);
  } else if constexpr (std::is_same_v<Plain, CompressionRecord>) {
    return std::tie(value.file, value.compression.method, value.compression.level);
  } else {
    return std::tie(value.time, value.operation);
  }
}

template <typename T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;

class Encoder {
 public:
  template <typename T>
  static std::string encode(const T& value) {
    Encoder encoder;
    encoder.out_.reserve(128);
    encoder.put(value);
    return std::move(encoder.out_);
  }

 private:
  template <Scalar T>
  void put(const T& value) {
    const le64 wide = static_cast<uint64_t>(value);
    out_ += as_text(bytes_of(wide).first(sizeof(T)));
  }
  void put(const Pointer& pointer) { out_ += as_text(bytes_of(pointer)); }
  void put(const std::string& text) {
    put(static_cast<uint32_t>(text.size()));
    out_ += text;
  }
  template <typename T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) {
      put(*value);
    }
  }
  template <typename T>
  void put(const std::vector<T>& values) {
    put(static_cast<uint32_t>(values.size()));
    for (const T& value : values) {
      put(value);
    }
  }
  void put(const Operation& operation) {
    put(static_cast<uint8_t>(operation.index()));
    std::visit([this](const auto& alternative) { this->put(alternative); }, operation);
  }
  template <typename T>
  void put(const T& value) {
    std::apply([this](const auto&... field) { (this->put(field), ...); }, fields_of(value));
  }

  std::string out_;
};

class Decoder {
 public:
  explicit Decoder(Bytes bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }

  template <typename T>
  T next() {
    T value{};
    get(value);
    return value;
  }

 private:
  Bytes take(size_t length) {
    if (length > rest_.size()) {
      fail(EIO, "a record is cut short");
    }
    return std::exchange(rest_, rest_.subspan(length)).first(length);
  }

  template <Scalar T>
  void get(T& value) {
    le64 wide = 0;
    copy_bytes(std::as_writable_bytes(std::span(&wide, 1)), take(sizeof(T)));
    value = static_cast<T>(wide.value());
  }
  void get(Pointer& pointer) { pointer = view_as<Pointer>(take(sizeof(Pointer))); }
  void get(std::string& text) { text = as_text(take(next<uint32_t>())); }
  template <typename T>
  void get(std::optional<T>& value) {
    if (next<bool>()) {
      value = next<T>();
    }
  }
  template <typename T>
  void get(std::vector<T>& values) {
    for (auto count = next<uint32_t>(); count > 0; --count) {
      values.push_back(next<T>());
    }
  }
  void get(Operation& operation) { get_alternative<0>(operation, next<uint8_t>()); }
  template <typename T>
  void get(T& value) {
    std::apply([this](auto&... field) { (this->get(field), ...); }, fields_of(value));
  }

  template <size_t kIndex>
  void get_alternative(Operation& operation, size_t type) {
    if constexpr (kIndex == std::variant_size_v<Operation>) {
      fail(EIO, "a record has the unknown type {}", type);
    } else if (type == kIndex) {
      get(operation.emplace<kIndex>());
    } else {
      get_alternative<kIndex + 1>(operation, type);
    }
  }

  Bytes rest_;
};

struct Describer {
  static std::string name(const EntryName& entry) {
    return fmt::format("'{}' in directory {}", entry.name, entry.directory.value);
  }

  std::string operator()(const CreateRecord& create) const {
    return fmt::format("create inode {} as {}", create.file.inode.value, name(create.entry));
  }
  std::string operator()(const LinkRecord& link) const {
    return fmt::format("link inode {} as {}", link.file.inode.value, name(link.entry));
  }
  std::string operator()(const UnlinkRecord& unlink) const {
    return "remove " + name(unlink.entry);
  }
  std::string operator()(const RenameRecord& rename) const {
    return fmt::format("rename {} to {}", name(rename.from), name(rename.to));
  }
  std::string operator()(const DeleteRecord& deletion) const {
    return fmt::format("free inode {}", deletion.file.inode.value);
  }
  std::string operator()(const ChangeRecord& change) const {
    return fmt::format("change the attributes of inode {}", change.file.inode.value);
  }
  std::string operator()(const AccessRecord& access) const {
    return fmt::format("set the access time of inode {}", access.file.inode.value);
  }
  std::string operator()(const RangeRecord& range) const {
    return fmt::format("{} {} bytes at {} in inode {}", range.zero ? "zero" : "reserve",
                       range.length, range.offset, range.file.inode.value);
  }
  std::string operator()(const DataRecord& data) const {
    return fmt::format("write inode {}: {} blocks carried, {} in segments", data.file.inode.value,
                       data.immediate.size(), data.indirect.size());
  }
  std::string operator()(const FlagsRecord& flags) const {
    return fmt::format("set the flags of inode {}", flags.file.inode.value);
  }
  std::string operator()(const WhiteoutRecord& whiteout) const {
    return (*this)(whiteout.rename) + ", leaving a whiteout";
  }
  std::string operator()(const CompressionRecord& record) const {
    return fmt::format("set the compression of inode {} to {}", record.file.inode.value,
                       format_compression(record.compression));
  }
};

}  // namespace

uint64_t feature_needed_by(const Operation& operation) {
  if (std::holds_alternative<FlagsRecord>(operation)) {
    return kFeatureFileFlags;
  }
  if (std::holds_alternative<CompressionRecord>(operation)) {
    return kFeatureCompression;
  }
  return std::holds_alternative<WhiteoutRecord>(operation) ? kFeatureWhiteouts : 0;
}

bool sets_xattr(const Operation& operation) {
  if (const auto* create = std::get_if<CreateRecord>(&operation)) {
    return !create->inode.xattrs.empty();
  }
  const auto* change = std::get_if<ChangeRecord>(&operation);
  return change != nullptr && change->change.sets_xattr();
}

std::string encode_record(const Record& record) {
  return Encoder::encode(record);
}

std::string encode_batch_header(uint64_t first_number) {
  return Encoder::encode(first_number);
}

std::string encode_xattrs(const std::vector<Xattr>& xattrs) {
  return Encoder::encode(xattrs);
}

RecordBatch decode_batch(Bytes payload) {
  Decoder decoder(payload);
  RecordBatch batch{decoder.next<uint64_t>()};
  while (!decoder.at_end()) {
    batch.records.push_back(decoder.next<Record>());
  }
  return batch;
}

std::vector<Xattr> decode_xattrs(Bytes bytes) {
  return Decoder(bytes).next<std::vector<Xattr>>();
}

std::string describe(const Record& record) {
  return std::visit(Describer{}, record.operation);
}

}  // namespace tracklfs::lfs
