// Writes, and what follows when the volume refuses one. O_SYNC needs nothing here: the kernel
// follows the write with an fsync.
#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/log.hpp"
#include "fuse/operations/kernel_cache.hpp"

namespace tracklfs::fuse {
namespace {

struct WriteResult {
  size_t written = 0;
  int code = 0;  // why it stopped short
};

WriteResult write_until_refused(Request& request, InodeNumber inode, uint64_t offset, Bytes data,
                                lfs::Files::Shortage shortage,
                                const std::function<void()>& drop_privileges = {}) {
  size_t done = 0;
  const int code = request.attempt([&] {
    while (done < data.size()) {
      done += request.files().write(inode, offset + done, data.subspan(done), shortage,
                                    drop_privileges);
    }
  });
  if (LostWrites& lost = *request.backend().lost_writes; !lost.empty() && done > 0) {
    lost.note_written(request.inodes().stat(inode), offset, done);
  }
  return {done, code};
}

// The kernel copies a write into its pages before it asks, so the bytes of a refused one must be
// dropped from there before the reply. But the last page stays locked until the reply if the write
// fills only part of it and the rest is not cached; such a page is never read anyway.
//
// Before Linux 7.3 the kernel itself marks the pages for reading again, which leaves only mappings
// to us, and since 7.1 a retrieve tells a cached page from a locked one.
bool should_ask_about_last_page() {
  static const bool should = [] {
    utsname system{};
    return uname(&system) == 0 && strverscmp(system.release, "7.2") >= 0;
  }();
  return should;
}

// Gives `end` if the write fills the whole of its last page.
uint64_t start_of_partial_last_page(uint64_t offset, uint64_t end) {
  const auto page_bytes = static_cast<uint64_t>(getpagesize());
  const uint64_t start = round_down(end - 1, page_bytes);
  return offset <= start && end == start + page_bytes ? end : start;
}

struct RefusedWrite {
  fuse_req_t handle;
  WriteResult result;

  void reply() const {
    result.written > 0 ? fuse_reply_write(handle, result.written)
                       : fuse_reply_err(handle, result.code);
  }
};

void on_last_page_retrieved(fuse_req_t handle, void* cookie, fuse_ino_t inode, off_t offset,
                            fuse_bufvec* cached) {
  const std::unique_ptr<RefusedWrite> refused(static_cast<RefusedWrite*>(cookie));
  if (fuse_buf_size(cached) > 0) {
    drop_pages(Request(handle).backend(), {inode}, offset, 1);
  }
  fuse_reply_none(handle);
  refused->reply();
}

void reply_and_drop_page(const Backend& backend, InodeNumber inode, uint64_t page,
                         const RefusedWrite& refused) {
  if (should_ask_about_last_page()) {
    auto* cookie = new RefusedWrite(refused);
    if (fuse_lowlevel_notify_retrieve(backend.session, inode.value, 1, static_cast<off_t>(page),
                                      cookie) == 0) {
      return;
    }
    delete cookie;
  }
  refused.reply();
  drop_pages(backend, inode, page, 1);
}

void refuse_cached_write(const Request& request, InodeNumber inode, uint64_t offset, size_t size,
                         WriteResult result) {
  const Backend& backend = request.backend();
  const RefusedWrite refused{request.handle(), result};
  const uint64_t first = offset + result.written;
  const uint64_t last_page = start_of_partial_last_page(offset, offset + size);
  // The kernel has cached nothing else beyond the end of the file.
  const bool may_be_cached = last_page < std::min(offset + size, request.inodes().stat(inode).size);
  const bool started = backend.errands->try_start([=, &backend] {
    if (first < last_page) {
      drop_pages(backend, inode, first, last_page - first);
    }
    may_be_cached ? reply_and_drop_page(backend, inode, last_page, refused) : refused.reply();
  });
  if (!started) {
    refused.reply();
  }
}

// For a request that those pages, or their write-back, may be waiting for.
void refuse_then_drop_pages(const Request& request, int code, InodeNumber inode, uint64_t offset,
                            uint64_t length) {
  const Backend& backend = request.backend();
  request.reply_error(code);
  backend.errands->try_start([=, &backend] { drop_pages(backend, inode, offset, length); });
}

// Writes a block, or failing that what has changed in it. That may be nothing, or fit in the inode.
void write_back_block(lfs::Files& files, InodeNumber inode, uint64_t offset, Bytes data) {
  try {
    files.write(inode, offset, data);
  } catch (const Error&) {
    lfs::Block old{};
    files.read(inode, offset, old);
    while (!data.empty() && data.back() == old[data.size() - 1]) {
      data = data.first(data.size() - 1);
    }
    files.write(inode, offset, data);
  }
}

void report_loss(const Request& request, InodeNumber inode, std::span<const BlockIndex> blocks,
                 int code) {
  const lfs::Stat stat = request.inodes().stat(inode);
  for (const BlockIndex block : blocks) {
    const uint64_t start = std::min(byte_offset(block), stat.size);
    request.backend().volume.health().note_lost_write(std::min(stat.size - start, kBlockBytes));
  }
  if (request.backend().lost_writes->note_lost(stat, blocks, code)) {
    log(Severity::kError,
        "{}: data written through a mapping is lost, first at byte {}: {}; write it again",
        request.names().path_of(inode), byte_offset(blocks.front()), error_text(code));
  }
}

// The pages of a mapping. The kernel will not offer them again, so each block that can be written
// is, and a short write would pass for a whole one.
void write_back(Request& request, InodeNumber inode, uint64_t offset, Bytes data) {
  // The kernel does not say who changed the pages.
  const lfs::OnBehalfOf owner(request.inodes().stat(inode).uid);
  const WriteResult result =
      write_until_refused(request, inode, offset, data, lfs::Files::Shortage::kWritePart);
  if (lfs::snapshot_of(inode) != 0 || result.code == EPERM) {
    // The store was forbidden, so the volume has lost nothing.
    refuse_then_drop_pages(request, result.code, inode, offset, data.size());
    return;
  }
  std::vector<BlockIndex> lost;
  for (size_t done = result.written; done < data.size(); done += kBlockBytes) {
    const Bytes block = data.subspan(done, std::min(data.size() - done, kBlockBytes));
    try {
      write_back_block(request.files(), inode, offset + done, block);
      request.backend().lost_writes->note_written(request.inodes().stat(inode), offset + done,
                                                  block.size());
    } catch (const Error&) {
      lost.push_back(block_at(offset + done));
    }
  }
  if (lost.empty()) {
    fuse_reply_write(request.handle(), data.size());
    return;
  }
  report_loss(request, inode, lost, result.code);
  // Reads must not go on showing what the volume lacks.
  refuse_then_drop_pages(request, result.code, inode, byte_offset(lost.front()),
                         (lost.back() - lost.front() + 1) * kBlockBytes);
}

void on_write(Request& request, fuse_ino_t inode, const char* text, size_t size, off_t offset,
              fuse_file_info* file) {
  const Bytes data = text_bytes({text, size});
  if (file->writepage != 0) {
    write_back(request, {inode}, offset, data);
    return;
  }
  request.backend().recent_writers->note({inode}, request.thread_id());
  // The kernel turns a short direct write into EIO.
  const bool direct = (file->flags & O_DIRECT) != 0;
  const WriteResult result =
      write_until_refused(request, {inode}, offset, data,
                          direct ? lfs::Files::Shortage::kRefuse : lfs::Files::Shortage::kWritePart,
                          [&] { request.drop_privileges({inode}, current_extras().clear_set_id); });
  if (result.code == 0) {
    fuse_reply_write(request.handle(), size);
  } else if (direct) {
    // The kernel may have fallen back on its cache.
    refuse_then_drop_pages(request, result.code, {inode}, offset, size);
  } else {
    refuse_cached_write(request, {inode}, offset, size, result);
  }
}

}  // namespace

void add_write_operations(fuse_lowlevel_ops& operations) {
  operations.write = guarded<on_write>;
  operations.retrieve_reply = on_last_page_retrieved;
}

}  // namespace tracklfs::fuse
