#include "device/signature.hpp"

#include <blkid.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "device/backup_superblocks.hpp"

namespace tracklfs::device {
namespace {

// Steps through the signatures of one device.
class SignatureProbe {
 public:
  SignatureProbe(const std::string& path, int access)
      : path_(path), file_(FileDescriptor::open(path, access)), probe_(blkid_new_probe()) {
    // libblkid reads through the page cache, which direct writes may have left behind.
    posix_fadvise(file_.get(), 0, 0, POSIX_FADV_DONTNEED);
    if (!probe_ || blkid_probe_set_device(probe_.get(), file_.get(), 0, 0) != 0) {
      fail_errno("{}: cannot look for existing file systems", path_);
    }
    blkid_probe_enable_superblocks(probe_.get(), 1);
    blkid_probe_set_superblocks_flags(probe_.get(), BLKID_SUBLKS_TYPE | BLKID_SUBLKS_LABEL |
                                                        BLKID_SUBLKS_MAGIC | BLKID_SUBLKS_BADCSUM);
    blkid_probe_enable_partitions(probe_.get(), 1);
    blkid_probe_set_partitions_flags(probe_.get(), BLKID_PARTS_MAGIC | BLKID_PARTS_FORCE_GPT);
  }

  bool next() {
    if (blkid_probe_get_size(probe_.get()) == 0) {
      return false;
    }
    const int result = blkid_do_probe(probe_.get());
    if (result < 0) {
      fail(EIO, "{}: cannot read it to look for existing file systems", path_);
    }
    return result == 0;
  }

  std::string description() const {
    if (value("TYPE").empty()) {
      return value("PTTYPE") + " partition table";
    }
    const std::string label = value("LABEL");
    return label.empty() ? value("TYPE") : fmt::format("{} labelled '{}'", value("TYPE"), label);
  }

  std::vector<Extent> partitions() const {
    std::vector<Extent> extents;
    blkid_partlist list = blkid_probe_get_partitions(probe_.get());
    for (int index = 0; list != nullptr && index < blkid_partlist_numof_partitions(list); ++index) {
      blkid_partition partition = blkid_partlist_get_partition(list, index);
      extents.push_back({Sector{static_cast<uint64_t>(blkid_partition_get_start(partition))},
                         static_cast<uint64_t>(blkid_partition_get_size(partition))});
    }
    return extents;
  }

  void wipe() {
    if (blkid_do_wipe(probe_.get(), 0) != 0 || fsync(file_.get()) != 0) {
      fail_errno("{}: cannot erase an old signature", path_);
    }
  }

 private:
  struct Free {
    void operator()(blkid_probe probe) const { blkid_free_probe(probe); }
  };

  std::string value(const char* name) const {
    const char* text = nullptr;
    return blkid_probe_lookup_value(probe_.get(), name, &text, nullptr) == 0 ? text : "";
  }

  std::string path_;
  FileDescriptor file_;
  std::unique_ptr<blkid_struct_probe, Free> probe_;
};

}  // namespace

std::vector<std::string> find_signatures(const std::string& path, EmptyTable empty_table) {
  std::vector<std::string> found;
  for (SignatureProbe probe(path, O_RDONLY); probe.next();) {
    std::string description = probe.description();
    if (empty_table == EmptyTable::kIgnore && description == "dos partition table" &&
        SignatureProbe(path, O_RDONLY).partitions().empty()) {
      continue;
    }
    if (std::find(found.begin(), found.end(), description) == found.end()) {
      found.push_back(std::move(description));
    }
  }
  return found;
}

void wipe_signatures(const std::string& path) {
  // First, while the partition table and the superblocks still say where they are.
  wipe_backup_superblocks(path, SignatureProbe(path, O_RDONLY).partitions());
  for (SignatureProbe probe(path, O_RDWR); probe.next();) {
    probe.wipe();
  }
}

}  // namespace tracklfs::device
