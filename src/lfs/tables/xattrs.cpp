#include "lfs/tables/xattrs.hpp"

#include <algorithm>

#include "lfs/format/records.hpp"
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

// Block by block, so that a list which does not grow needs no space. Deferring the frees would.
void overwrite_xattrs(Transaction& tx, Inode& inode, const std::vector<Xattr>& xattrs) {
  for (const Xattr& xattr : xattrs) {
    if (xattr.name.empty() || xattr.name.size() > kMaxNameBytes) {
      fail(ERANGE);
    }
    if (xattr.value.size() > kMaxXattrValueBytes) {
      fail(E2BIG);
    }
  }
  const std::string encoded = xattrs.empty() ? "" : encode_xattrs(xattrs);
  if (encoded.size() > kMaxXattrTotalBytes) {
    fail(ENOSPC, "the extended attributes of one file may take {} bytes", kMaxXattrTotalBytes);
  }
  TreeWriter tree(tx, inode.xattrs);
  BlockIndex index;
  for (; byte_offset(index) < encoded.size(); ++index) {
    auto block = std::make_shared<Block>();
    copy_bytes(*block,
               text_bytes(std::string_view(encoded).substr(byte_offset(index), kBlockBytes)));
    tree.put(index, std::move(block));
  }
  for (; byte_offset(index) < std::min<uint64_t>(inode.xattr_bytes, kMaxXattrTotalBytes); ++index) {
    tree.erase(index);
  }
  inode.xattr_bytes = static_cast<uint32_t>(encoded.size());
}

}  // namespace

std::vector<Xattr> read_xattrs(const Transaction& tx, const Inode& inode) {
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

void write_xattrs(Transaction& tx, Inode& inode, const std::vector<Xattr>& xattrs) {
  DeferredFrees(tx).erase({tx, inode.xattrs});
  inode.xattr_bytes = 0;
  overwrite_xattrs(tx, inode, xattrs);
}

void edit_xattrs(Transaction& tx, Inode& inode, const std::vector<XattrEdit>& edits) {
  std::vector<Xattr> xattrs = read_xattrs(tx, inode);
  for (const XattrEdit& edit : edits) {
    apply_edit(xattrs, edit);
  }
  overwrite_xattrs(tx, inode, xattrs);
}

}  // namespace tracklfs::lfs
