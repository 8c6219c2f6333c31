#include "lfs/format/stream.hpp"

#include <algorithm>
#include <cstring>

#include "base/crc32c.hpp"

namespace tracklfs::lfs {
namespace {

constexpr std::string_view kStreamMagic = "trackLFS-stream\n";
constexpr size_t kMaxFrameBytes = (kMaxFrameBlocks + 1) * kBlockBytes;

struct FrameHead {
  le32 type;
  le32 length;
};

}  // namespace

FrameWriter::FrameWriter(const StreamSink& sink) : sink_(sink) {
  append(text_bytes(kStreamMagic));
  append(bytes_of(le32(kStreamVersion)));
}

void FrameWriter::append(Bytes bytes) {
  buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
  bytes_ += bytes.size();
}

// Each checksum goes on from the one before, so that no frame can be dropped or moved.
void FrameWriter::write(FrameType type, Bytes fields, Bytes rest) {
  static constexpr size_t kBufferedBytes = 256 * kKiB;
  const FrameHead head{static_cast<uint32_t>(type),
                       static_cast<uint32_t>(fields.size() + rest.size())};
  for (const Bytes part : {bytes_of(head), fields, rest}) {
    checksum_ = crc32c(part, checksum_);
    append(part);
  }
  append(bytes_of(le32(checksum_)));
  if (buffer_.size() >= kBufferedBytes) {
    flush();
  }
}

void FrameWriter::flush() {
  sink_(buffer_);
  buffer_.clear();
}

FrameReader::FrameReader(const StreamSource& source)
    : source_(source), buffer_(kMaxFrameBytes + kBlockBytes), unread_(buffer_.data(), 0) {
  if (!fill(1)) {
    fail(EBADMSG, "the stream is empty; see whether lfsctl send failed");
  }
  if (!fill(kStreamMagic.size()) || as_text(read(kStreamMagic.size())) != kStreamMagic) {
    fail(EBADMSG, "this is not a stream from lfsctl send; if it is compressed, unpack it first");
  }
  if (const uint32_t version = view_as<le32>(read(sizeof(le32))); version != kStreamVersion) {
    fail(ENOTSUP,
         "the stream has version {}, and this release knows only version {}; use a newer trackLFS",
         version, kStreamVersion);
  }
}

bool FrameReader::fill(size_t count) {
  if (unread_.size() < count) {
    std::memmove(buffer_.data(), unread_.data(), unread_.size());
    size_t held = unread_.size();
    for (size_t got = 1; held < count && got > 0; held += got) {
      got = source_(std::span(buffer_).subspan(held));
    }
    unread_ = std::span(buffer_).first(held);
  }
  return unread_.size() >= count;
}

Bytes FrameReader::read(size_t count) {
  if (!fill(count)) {
    fail(EBADMSG, "the stream is cut short after {} bytes; send it again", bytes_ + unread_.size());
  }
  bytes_ += count;
  return std::exchange(unread_, unread_.subspan(count)).first(count);
}

FrameType FrameReader::next() {
  const auto head = view_as<FrameHead>(read(sizeof(FrameHead)));
  require(head.length <= kMaxFrameBytes, "a frame is too long");
  const Bytes rest = read(head.length + sizeof(le32));
  payload_ = rest.first(head.length);
  checksum_ = crc32c(payload_, crc32c(bytes_of(head), checksum_));
  require(view_as<le32>(rest.last(sizeof(le32))) == checksum_, "a checksum is wrong");
  return static_cast<FrameType>(head.type.value());
}

void FrameReader::require_end() {
  require(!fill(1), "more follows its end");
}

void FrameReader::require(bool holds, std::string_view fault) const {
  if (!holds) {
    fail(EBADMSG, "the stream is damaged near byte {}: {}; send it again", bytes_, fault);
  }
}

}  // namespace tracklfs::lfs
