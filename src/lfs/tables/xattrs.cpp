#include "lfs/tables/xattrs.hpp"

#include <algorithm>

#include "lfs/format/packed_xattrs.hpp"
#include "lfs/format/records.hpp"
#include "lfs/format/superblock.hpp"
#include "lfs/tables/deferred_frees.hpp"

namespace tracklfs::lfs {
namespace {

void apply_edit(std::vector<Xattr>& xattrs, const XattrEdit& edit) {
  const auto found = std::ranges::find(xattrs, edit.name, &Xattr::name);
  const bool present = found != xattrs.end();
  if (edit.expect == (present ? XattrEdit::Expect::kAbsent : XattrEdit::Expect::kPresent)) {
    fail(present ? EEXIST : ENODATA);
  }
  if (edit.value && present) {
    found->value = *edit.value;
  } else if (edit.value) {
    xattrs.push_back({edit.name, *edit.value});
  } else if (present) {
    xattrs.erase(found);
  }
}

void check_xattr_lengths(const std::vector<Xattr>& xattrs) {
  for (const Xattr& xattr : xattrs) {
    if (xattr.name.empty() || xattr.name.size() > kMaxNameBytes) {
      fail(ERANGE);
    }
    if (xattr.value.size() > kMaxXattrValueBytes) {
      fail(E2BIG);
    }
  }
}

// Block by block, so that a list which does not grow needs no space. Deferring the frees would.
void overwrite_xattr_blocks(Transaction& tx, Inode& inode, std::string_view encoded) {
  if (encoded.size() > kMaxXattrTotalBytes) {
    fail(ENOSPC, "the extended attributes of one file may take {} bytes", kMaxXattrTotalBytes);
  }
  if (inode.xattrs.is_inline()) {
    inode.xattrs = {};
    inode.xattr_bytes = 0;
  }
  TreeWriter tree(tx, inode.xattrs);
  BlockIndex index;
  for (; byte_offset(index) < encoded.size(); ++index) {
    auto block = std::make_shared<Block>();
    copy_bytes(*block, text_bytes(encoded.substr(byte_offset(index), kBlockBytes)));
    tree.put(index, std::move(block));
  }
  for (; byte_offset(index) < std::min<uint64_t>(inode.xattr_bytes, kMaxXattrTotalBytes); ++index) {
    tree.erase(index);
  }
  inode.xattr_bytes = static_cast<uint32_t>(encoded.size());
}

void overwrite_xattrs(Transaction& tx, Inode& inode, const std::vector<Xattr>& xattrs,
                      uint64_t features) {
  check_xattr_lengths(xattrs);
  const bool may_pack = (features & kFeaturePackedXattrs) != 0 && !xattrs.empty();
  const std::optional<PackedXattrs> packed = may_pack ? pack_xattrs(xattrs) : std::nullopt;
  overwrite_xattr_blocks(tx, inode, packed || xattrs.empty() ? "" : encode_xattrs(xattrs));
  if (packed) {
    packed->store_in(inode);
  }
}

}  // namespace

std::vector<Xattr> read_xattrs(const Transaction& tx, const Inode& inode) {
  if (inode.xattrs.is_inline()) {
    return unpack_xattrs(PackedXattrs::in(inode));
  }
  if (inode.xattr_bytes == 0) {
    return {};
  }
  const TreeReader tree(tx, inode.xattrs);
  const uint64_t length = std::min<uint64_t>(inode.xattr_bytes, kMaxXattrTotalBytes);
  std::string bytes;
  for (BlockIndex index; bytes.size() < length; ++index) {
    bytes += as_text(tx.read(tree.find(index)));
  }
  return decode_xattrs(text_bytes(bytes));
}

void clear_xattrs(Transaction& tx, Inode& inode) {
  if (!inode.xattrs.is_inline()) {
    DeferredFrees(tx).erase({tx, inode.xattrs});
  }
  inode.xattrs = {};
  inode.xattr_bytes = 0;
}

void write_xattrs(Transaction& tx, Inode& inode, const std::vector<Xattr>& xattrs,
                  uint64_t features) {
  clear_xattrs(tx, inode);
  overwrite_xattrs(tx, inode, xattrs, features);
}

void edit_xattrs(Transaction& tx, Inode& inode, const std::vector<XattrEdit>& edits,
                 uint64_t features) {
  std::vector<Xattr> xattrs = read_xattrs(tx, inode);
  for (const XattrEdit& edit : edits) {
    apply_edit(xattrs, edit);
  }
  overwrite_xattrs(tx, inode, xattrs, features);
}

bool only_repack_xattrs(const Inode& inode, const std::vector<XattrEdit>& edits) {
  if (!inode.xattrs.is_inline()) {
    return false;
  }
  const std::vector<Xattr> xattrs = unpack_xattrs(PackedXattrs::in(inode));
  return std::ranges::all_of(edits, [&](const XattrEdit& edit) {
    const auto old = std::ranges::find(xattrs, edit.name, &Xattr::name);
    return !edit.value || (old != xattrs.end() && edit.value->size() <= old->value.size());
  });
}

}  // namespace tracklfs::lfs
