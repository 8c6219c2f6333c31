#include "lfs/tables/xattrs.hpp"

#include <algorithm>

#include "lfs/format/records.hpp"
#include "lfs/tables/graveyard.hpp"

namespace lfs {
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

// Block by block, so that a list which does not grow needs no space. The graveyard would.
void overwrite_xattrs(Store& store, Inode& inode, const std::vector<Xattr>& xattrs) {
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
  TreeWriter tree(store, inode.xattrs);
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

std::vector<Xattr> read_xattrs(Store& store, const Inode& inode) {
  if (inode.xattr_bytes == 0) {
    return {};
  }
  const TreeReader tree(store, inode.xattrs);
  const uint64_t length = std::min<uint64_t>(inode.xattr_bytes, kMaxXattrTotalBytes);
  std::string bytes;
  for (BlockIndex index; bytes.size() < length; ++index) {
    bytes += as_text(store.read(tree.find(index)));
  }
  return decode_xattrs(text_bytes(bytes));
}

void write_xattrs(Store& store, Inode& inode, const std::vector<Xattr>& xattrs) {
  Graveyard(store).erase({store, inode.xattrs});
  inode.xattr_bytes = 0;
  overwrite_xattrs(store, inode, xattrs);
}

void edit_xattrs(Store& store, Inode& inode, const std::vector<XattrEdit>& edits) {
  std::vector<Xattr> xattrs = read_xattrs(store, inode);
  for (const XattrEdit& edit : edits) {
    apply_edit(xattrs, edit);
  }
  overwrite_xattrs(store, inode, xattrs);
}

}  // namespace lfs
