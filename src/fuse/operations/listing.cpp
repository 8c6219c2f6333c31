// Reading directories.
#include "fuse/operations/request.hpp"

namespace tracklfs::fuse {
namespace {

// What entries with names of up to sixteen bytes take in a reply.
constexpr size_t kTypicalEntryBytes = 40;
constexpr size_t kTypicalEntryPlusBytes = 168;

// Their cookies are readdir's offsets.
std::vector<lfs::DirectoryEntry> entries_after(const Request& request, InodeNumber directory,
                                               uint64_t offset, size_t most) {
  Cookies& cookies = *request.backend().cookies;
  std::vector<lfs::DirectoryEntry> entries =
      request.names().list(directory, cookies.from_offset(offset), most + 1);
  for (size_t slot = 0; slot < entries.size(); ++slot) {
    const uint64_t next = slot + 1 < entries.size() ? entries[slot + 1].cookie : UINT64_MAX;
    entries[slot].cookie = cookies.to_offset(entries[slot].cookie, next);
  }
  entries.resize(std::min(entries.size(), most));
  return entries;
}

fuse_entry_param bare_entry_for(const lfs::DirectoryEntry& entry) {
  fuse_entry_param bare{};
  bare.attr.st_ino = entry.inode.value;
  bare.attr.st_mode = entry.type;
  return bare;
}

// Takes a reference, unless the result has no inode number.
fuse_entry_param full_entry_for(const Request& request, const lfs::DirectoryEntry& entry) {
  if (entry.name == "." || entry.name == "..") {
    return bare_entry_for(entry);
  }
  try {
    return request.entry_for(request.inodes().hold(entry.inode));
  } catch (const Error&) {
    // A damaged inode is still listed. Looking it up gives the error.
    return bare_entry_for(entry);
  }
}

void on_readdir(Request& request, fuse_ino_t directory, size_t size, off_t offset,
                fuse_file_info* /*file*/) {
  std::string reply(size, '\0');
  size_t used = 0;
  for (const lfs::DirectoryEntry& entry :
       entries_after(request, {directory}, offset, size / kTypicalEntryBytes + 1)) {
    const fuse_entry_param bare = bare_entry_for(entry);
    const size_t needed =
        fuse_add_direntry(request.handle(), reply.data() + used, size - used, entry.name.c_str(),
                          &bare.attr, static_cast<off_t>(entry.cookie));
    if (needed > size - used) {
      break;
    }
    used += needed;
  }
  request.reply_bytes({reply.data(), used});
}

void on_readdirplus(Request& request, fuse_ino_t directory, size_t size, off_t offset,
                    fuse_file_info* /*file*/) {
  std::string reply(size, '\0');
  size_t used = 0;
  std::vector<InodeNumber> held;
  // After the first entries, the kernel asks for attributes only if the program is using them.
  if (offset != 0) {
    request.names().stat_ahead({directory}, request.backend().cookies->from_offset(offset));
  }
  for (const lfs::DirectoryEntry& entry :
       entries_after(request, {directory}, offset, size / kTypicalEntryPlusBytes + 1)) {
    const char* name = entry.name.c_str();
    if (fuse_add_direntry_plus(request.handle(), nullptr, 0, name, nullptr, 0) > size - used) {
      break;
    }
    const fuse_entry_param full = full_entry_for(request, entry);
    if (full.ino != 0) {
      held.push_back(entry.inode);
    }
    used += fuse_add_direntry_plus(request.handle(), reply.data() + used, size - used, name, &full,
                                   static_cast<off_t>(entry.cookie));
  }
  if (!request.reply_bytes({reply.data(), used})) {
    for (const InodeNumber inode : held) {
      request.inodes().forget(inode, 1);
    }
  }
}

}  // namespace

void add_listing_operations(fuse_lowlevel_ops& operations) {
  operations.readdir = guarded<on_readdir>;
  operations.readdirplus = guarded<on_readdirplus>;
}

}  // namespace tracklfs::fuse
