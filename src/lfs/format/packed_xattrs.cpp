#include "lfs/format/packed_xattrs.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace tracklfs::lfs {
namespace {

using namespace std::string_view_literals;

constexpr size_t kPackedBits = 8 * sizeof(PackedXattrs);

[[noreturn]] void fail_as_malformed_xattrs() {
  fail(EIO, "an inode's extended attributes are malformed");
}

// Least significant bit first. It goes on counting once it is full.
class BitWriter {
 public:
  void put(uint64_t value, unsigned width) {
    const MutableBytes bytes = std::as_writable_bytes(std::span(&packed_, 1));
    for (unsigned bit = 0; bit < width; ++bit, ++length_) {
      if (length_ < kPackedBits) {
        bytes[length_ / 8] |= static_cast<std::byte>((value >> bit & 1) << length_ % 8);
      }
    }
  }
  size_t length() const { return length_; }
  bool overflowed() const { return length_ > kPackedBits; }
  const PackedXattrs& packed() const { return packed_; }

 private:
  PackedXattrs packed_{};
  size_t length_ = 0;
};

class BitReader {
 public:
  explicit BitReader(const PackedXattrs& packed) : bytes_(bytes_of(packed)) {}

  uint32_t take(unsigned width) {
    if (width > left()) {
      fail_as_malformed_xattrs();
    }
    uint32_t value = 0;
    for (unsigned bit = 0; bit < width; ++bit, ++position_) {
      value |= (std::to_integer<uint32_t>(bytes_[position_ / 8]) >> position_ % 8 & 1) << bit;
    }
    return value;
  }
  size_t left() const { return kPackedBits - position_; }

 private:
  Bytes bytes_;
  size_t position_ = 0;
};

// Text is a series of symbols. Those from 1 on are the letters, and the last three take more bits.
constexpr unsigned kSymbolBits = 5;
constexpr uint32_t kEndOfText = 0;
constexpr std::string_view kPackedLetters = "abcdefghijklmnopqrstuvwxyz_.";
constexpr uint32_t kFigureSymbol = 29;
constexpr uint32_t kWordSymbol = 30;
constexpr uint32_t kByteSymbol = 31;

constexpr unsigned kFigureBits = 4;
constexpr std::string_view kPackedFigures = "0123456789:,-/ \0"sv;
static_assert(kPackedFigures.size() == 1 << kFigureBits);

// A word comes before those that it begins with.
constexpr unsigned kWordBits = 5;
constexpr std::array kPackedWords{"user."sv,
                                  "trusted.overlay."sv,
                                  "trusted."sv,
                                  "security.selinux"sv,
                                  "security.capability"sv,
                                  "security.SMACK64"sv,
                                  "security."sv,
                                  "system_u:object_r:"sv,
                                  "unconfined_u:object_r:"sv,
                                  "_u:object_r:"sv,
                                  "_t:s0\0"sv,
                                  "_t:s0:c"sv,
                                  "_t:s0"sv,
                                  "container"sv,
                                  "_content"sv,
                                  "_file"sv,
                                  "_exec"sv,
                                  "_home"sv,
                                  "_conf"sv,
                                  "_var_"sv,
                                  "_share"sv,
                                  "_image"sv,
                                  "_log"sv,
                                  "httpd_"sv,
                                  "system"sv,
                                  "user"sv,
                                  "default"sv,
                                  "unlabeled"sv,
                                  "DOSATTRIB"sv,
                                  "text/"sv,
                                  "application/"sv,
                                  "\0\0\0\0"sv};
static_assert(kPackedWords.size() == 1 << kWordBits);

void put_text(BitWriter& bits, std::string_view text) {
  while (!text.empty() && !bits.overflowed()) {
    const auto* word = std::ranges::find_if(
        kPackedWords, [&](std::string_view each) { return text.starts_with(each); });
    if (word != kPackedWords.end()) {
      bits.put(kWordSymbol, kSymbolBits);
      bits.put(word - kPackedWords.begin(), kWordBits);
      text.remove_prefix(word->size());
      continue;
    }
    if (const size_t letter = kPackedLetters.find(text[0]); letter != std::string_view::npos) {
      bits.put(letter + 1, kSymbolBits);
    } else if (const size_t figure = kPackedFigures.find(text[0]);
               figure != std::string_view::npos) {
      bits.put(kFigureSymbol, kSymbolBits);
      bits.put(figure, kFigureBits);
    } else {
      bits.put(kByteSymbol, kSymbolBits);
      bits.put(static_cast<uint8_t>(text[0]), 8);
    }
    text.remove_prefix(1);
  }
  bits.put(kEndOfText, kSymbolBits);
}

std::string take_text(BitReader& bits) {
  std::string text;
  for (;;) {
    switch (const uint32_t symbol = bits.take(kSymbolBits)) {
      case kEndOfText:
        return text;
      case kFigureSymbol:
        text += kPackedFigures[bits.take(kFigureBits)];
        break;
      case kWordSymbol:
        text += kPackedWords[bits.take(kWordBits)];
        break;
      case kByteSymbol:
        text += static_cast<char>(bits.take(8));
        break;
      default:
        text += kPackedLetters[symbol - 1];
    }
  }
}

// A value is plain bytes, so that any other of its length fits in its place. Only a label, which
// would not fit so, is text where that is shorter.
constexpr unsigned kPlainLengthBits = 6;

void put_value(BitWriter& bits, const Xattr& xattr) {
  const std::string_view value = xattr.value;
  BitWriter as_text;
  put_text(as_text, value);
  const bool plain =
      xattr.name != "security.selinux" || kPlainLengthBits + 8 * value.size() < as_text.length();
  bits.put(plain ? 1 : 0, 1);
  if (!plain) {
    return put_text(bits, value);
  }
  bits.put(value.size(), kPlainLengthBits);
  for (const char byte : value.substr(0, sizeof(PackedXattrs))) {  // more has overflowed
    bits.put(static_cast<uint8_t>(byte), 8);
  }
}

std::string take_value(BitReader& bits) {
  if (bits.take(1) == 0) {
    return take_text(bits);
  }
  std::string value(bits.take(kPlainLengthBits), '\0');
  for (char& byte : value) {
    byte = static_cast<char>(bits.take(8));
  }
  return value;
}

// An ACL, without what is the same in all of them.
struct PlainAcl {
  // As in the value of Linux's attribute, after its version.
  struct Entry {
    le16 tag;
    le16 permissions;
    le32 id;
  };
  enum Tag : uint16_t {
    kOwner = 1,
    kUser = 2,
    kOwningGroup = 4,
    kGroup = 8,
    kMask = 16,
    kOthers = 32
  };
  static constexpr uint32_t kVersion = 2;
  static constexpr uint32_t kNoId = UINT32_MAX;
  static constexpr unsigned kPermissionBits = 3;

  struct Named {
    bool is_group;
    uint32_t permissions;
    uint32_t id;
  };

  uint32_t owner = 0;
  uint32_t owning_group = 0;
  uint32_t others = 0;
  std::optional<uint32_t> mask;
  std::vector<Named> named;

  std::string value() const {
    std::string text(as_text(bytes_of(le32(kVersion))));
    const auto add = [&](Tag tag, uint32_t permissions, uint32_t id = kNoId) {
      text += as_text(bytes_of(Entry{tag, static_cast<uint16_t>(permissions), id}));
    };
    const auto add_named = [&](Tag tag) {
      for (const Named& entry : named) {
        if (entry.is_group == (tag == kGroup)) {
          add(tag, entry.permissions, entry.id);
        }
      }
    };
    add(kOwner, owner);
    add_named(kUser);
    add(kOwningGroup, owning_group);
    add_named(kGroup);
    if (mask) {
      add(kMask, *mask);
    }
    add(kOthers, others);
    return text;
  }

  // None unless value() gives the same bytes back.
  static std::optional<PlainAcl> parse(std::string_view text) {
    PlainAcl acl;
    for (size_t at = sizeof(kVersion); at + sizeof(Entry) <= text.size(); at += sizeof(Entry)) {
      const auto& entry = view_as<Entry>(text_bytes(text.substr(at)));
      const uint32_t permissions = entry.permissions % (1U << kPermissionBits);
      if (entry.tag == kOwner) {
        acl.owner = permissions;
      } else if (entry.tag == kOwningGroup) {
        acl.owning_group = permissions;
      } else if (entry.tag == kMask) {
        acl.mask = permissions;
      } else if (entry.tag == kOthers) {
        acl.others = permissions;
      } else {
        acl.named.push_back({entry.tag == kGroup, permissions, entry.id});
      }
    }
    return acl.value() == text ? std::optional(acl) : std::nullopt;
  }
};

// An id takes one of these widths. With none, it is that of the same entry in the previous ACL,
// since a directory's two mostly name the same users and groups.
constexpr unsigned kIdWidthBits = 2;
constexpr std::array<unsigned, 1 << kIdWidthBits> kIdWidths{0, 11, 18, 32};

void put_acl(BitWriter& bits, const PlainAcl& acl, const PlainAcl& previous) {
  for (const uint32_t permissions : {acl.owner, acl.owning_group, acl.others}) {
    bits.put(permissions, PlainAcl::kPermissionBits);
  }
  bits.put(acl.mask ? 1 : 0, 1);
  bits.put(acl.mask.value_or(0), acl.mask ? PlainAcl::kPermissionBits : 0);
  for (size_t index = 0; index < acl.named.size(); ++index) {
    const PlainAcl::Named& entry = acl.named[index];
    size_t width = 0;
    if (index >= previous.named.size() || previous.named[index].id != entry.id) {
      for (width = 1; uint64_t{entry.id} >> kIdWidths[width] != 0;) {
        ++width;
      }
    }
    bits.put(1, 1);
    bits.put(entry.is_group ? 1 : 0, 1);
    bits.put(entry.permissions, PlainAcl::kPermissionBits);
    bits.put(width, kIdWidthBits);
    bits.put(entry.id, kIdWidths[width]);
  }
  bits.put(0, 1);
}

PlainAcl take_acl(BitReader& bits, const PlainAcl& previous) {
  PlainAcl acl;
  for (uint32_t* permissions : {&acl.owner, &acl.owning_group, &acl.others}) {
    *permissions = bits.take(PlainAcl::kPermissionBits);
  }
  if (bits.take(1) != 0) {
    acl.mask = bits.take(PlainAcl::kPermissionBits);
  }
  for (size_t index = 0; bits.take(1) != 0; ++index) {
    const bool is_group = bits.take(1) != 0;
    const uint32_t permissions = bits.take(PlainAcl::kPermissionBits);
    const unsigned width = kIdWidths[bits.take(kIdWidthBits)];
    if (width == 0 && index >= previous.named.size()) {
      fail_as_malformed_xattrs();
    }
    acl.named.push_back(
        {is_group, permissions, width == 0 ? previous.named[index].id : bits.take(width)});
  }
  return acl;
}

// Each attribute begins with its kind. Those after kNamedXattr are the ACLs.
constexpr unsigned kXattrKindBits = 2;
constexpr uint32_t kEndOfXattrs = 0;
constexpr uint32_t kNamedXattr = 1;
constexpr uint32_t kFirstAclXattr = 2;
constexpr std::array kPackedAclNames{"system.posix_acl_access"sv, "system.posix_acl_default"sv};

}  // namespace

std::optional<PackedXattrs> pack_xattrs(const std::vector<Xattr>& xattrs) {
  BitWriter bits;
  PlainAcl previous;
  for (const Xattr& xattr : xattrs) {
    const auto* name = std::ranges::find(kPackedAclNames, xattr.name);
    if (const auto acl =
            name != kPackedAclNames.end() ? PlainAcl::parse(xattr.value) : std::nullopt) {
      bits.put(kFirstAclXattr + (name - kPackedAclNames.begin()), kXattrKindBits);
      put_acl(bits, *acl, previous);
      previous = *acl;
    } else {
      bits.put(kNamedXattr, kXattrKindBits);
      put_text(bits, xattr.name);
      put_value(bits, xattr);
    }
    if (bits.overflowed()) {
      return std::nullopt;
    }
  }
  return bits.packed();
}

std::vector<Xattr> unpack_xattrs(const PackedXattrs& packed) {
  BitReader bits(packed);
  std::vector<Xattr> xattrs;
  PlainAcl previous;
  while (bits.left() >= kXattrKindBits) {
    const uint32_t kind = bits.take(kXattrKindBits);
    if (kind == kEndOfXattrs) {
      break;
    }
    if (kind != kNamedXattr) {
      previous = take_acl(bits, previous);
      xattrs.push_back({std::string(kPackedAclNames[kind - kFirstAclXattr]), previous.value()});
      continue;
    }
    std::string name = take_text(bits);
    if (name.empty() || name.size() > kMaxNameBytes) {
      fail_as_malformed_xattrs();
    }
    xattrs.push_back({std::move(name), take_value(bits)});
  }
  return xattrs;
}

}  // namespace tracklfs::lfs
