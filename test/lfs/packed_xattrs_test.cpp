// Extended attributes that lie in their inodes.
#include "lfs/format/packed_xattrs.hpp"

#include "check/check.hpp"
#include "lfs/tables/inode_table.hpp"
#include "lfs/test_volume.hpp"
#include "support/effort.hpp"

namespace tracklfs::test {
namespace {

Xattr selinux_label(const std::string& label) {
  return {"security.selinux", label + '\0'};
}

Xattr acl_naming(const std::string& kind, const std::vector<uint32_t>& groups,
                 uint16_t permissions = 7) {
  std::string value(as_text(bytes_of(le32(2))));
  const auto add = [&](uint16_t tag, uint32_t id = UINT32_MAX) {
    value += as_text(bytes_of(std::array<le16, 2>{tag, permissions}));
    value += as_text(bytes_of(le32(id)));
  };
  add(1);
  add(4);
  for (const uint32_t group : groups) {
    add(8, group);
  }
  add(16);
  add(32);
  return {"system.posix_acl_" + kind, value};
}

std::vector<Xattr> label_and_acls(const std::string& label, const std::vector<uint32_t>& groups) {
  return {acl_naming("access", groups), acl_naming("default", groups), selinux_label(label)};
}

const std::vector<Xattr> kTypicalXattrs =
    label_and_acls("unconfined_u:object_r:httpd_sys_rw_content_t:s0", {1000, 1001, 2000});

TEST(PackedXattrs, HoldRealLabelsWithInheritedAcls) {
  for (const std::vector<Xattr>& xattrs : {
           label_and_acls("unconfined_u:object_r:user_home_t:s0", {1, 2, 3, 4, 5, 2047}),
           label_and_acls("system_u:object_r:samba_share_t:s0", {1'500'000'513, 1'500'001'104, 9}),
           label_and_acls("system_u:object_r:container_file_t:s0:c1022,c1023", {100'000, 1000}),
           label_and_acls("system_u:object_r:systemd_unit_file_t:s0", {4, 190, 999}),
           label_and_acls("staff_u:object_r:postgresql_db_t:s0", {26, 1000}),
           label_and_acls("system_u:object_r:NetworkManager_etc_rw_t:s0", {1000}),
           std::vector{Xattr{"user.tag", std::string(30, '\xfe')}},
           std::vector{Xattr{"user.label", std::string(20, 'q')}, Xattr{"user.e", ""}},
       }) {
    const std::optional<PackedXattrs> packed = pack_xattrs(xattrs);
    ASSERT_TRUE(packed) << xattrs.back().value;
    EXPECT_EQ(unpack_xattrs(*packed), xattrs);
  }
}

TEST(PackedXattrs, WhetherAProgramsValueFitsDependsOnItsLengthAlone) {
  for (size_t length = 0; length < 100; ++length) {
    const auto fits = [&](char letter) {
      return pack_xattrs({{"user.tag", std::string(length, letter)}}).has_value();
    };
    EXPECT_EQ(fits('q'), length <= 31) << length;
    EXPECT_EQ(fits('\xfe'), length <= 31) << length;
  }
}

// Any bits are either refused or some list, which then stands for lists of every shape.
TEST(PackedXattrs, ComeBackAsTheyWereAndStillFitWithoutAnyOne) {
  Random random(1);
  unsigned lists = 0;
  for (unsigned trial = 0; trial < trials(40'000); ++trial) {
    PackedXattrs bits{};
    random.fill(std::as_writable_bytes(std::span(&bits, 1)).first(1 + random.below(sizeof(bits))));
    std::vector<Xattr> xattrs;
    if (const int error = error_from([&] { xattrs = unpack_xattrs(bits); }); error != 0) {
      ASSERT_EQ(error, EIO);
      continue;
    }
    if (!xattrs.empty() && random.below(4) == 0 && !xattrs[0].value.empty()) {
      xattrs[0].value[random.below(xattrs[0].value.size())] ^= 0x48;  // perhaps no longer an ACL
    }
    if (const std::optional<PackedXattrs> packed = pack_xattrs(xattrs); packed && !xattrs.empty()) {
      ++lists;
      ASSERT_EQ(unpack_xattrs(*packed), xattrs);
      if (std::ranges::count(xattrs, xattrs[0].name, &Xattr::name) == 1 && xattrs.size() <= 3) {
        xattrs.erase(xattrs.begin());
        ASSERT_TRUE(pack_xattrs(xattrs));
      }
    }
  }
  EXPECT_GT(lists, 500U);
}

TEST(PackedXattrs, CostNoFileABlockAndOutliveACrash) {
  TestVolume disk;
  std::vector<InodeNumber> files;
  for (const size_t size : {size_t{100}, size_t{128}, size_t{3000}, 8 * kBlockBytes, kMiB}) {
    files.push_back(disk.create(std::to_string(size)));
    disk.write(files.back(), 0, std::string(size, 'x'));
  }
  files.push_back(disk.create("directory", S_IFDIR));
  files.push_back(disk->names()
                      .create(kRootInode, "link", {.mode = S_IFLNK | 0777, .symlink_target = "100"})
                      .inode);
  disk.remount();
  const uint64_t blocks = disk.totals().metadata_blocks;
  for (const InodeNumber file : files) {
    for (const Xattr& xattr : kTypicalXattrs) {
      disk->inodes().change(file, {.xattrs = {{xattr.name, xattr.value}}});
    }
  }
  files.push_back(
      disk->names().create(kRootInode, "heir", {.mode = S_IFREG, .xattrs = kTypicalXattrs}).inode);
  disk->syncer().sync_all();
  for (const bool crash : {true, false}) {
    EXPECT_EQ(disk.totals().metadata_blocks, blocks);
    crash ? disk.mount() : disk.remount();
    for (const InodeNumber file : files) {
      EXPECT_TRUE(disk->inodes().stat(file).has_xattrs);
      EXPECT_EQ(disk->inodes().xattrs(file), kTypicalXattrs);
    }
  }

  disk->inodes().change(files[0], {.xattrs = {{"user.long", std::string(5000, 'a')}}});
  disk.remount();
  EXPECT_EQ(disk.totals().metadata_blocks, blocks + 2);
  disk->inodes().change(files[0], {.xattrs = {{"user.long"}}});
  EXPECT_EQ(disk.totals().metadata_blocks, blocks);
  EXPECT_EQ(disk->inodes().xattrs(files[0]), kTypicalXattrs);
  disk->names().unlink(kRootInode, "100");
  disk->close();
  EXPECT_TRUE(check_volume(disk.device(), disk.clock, {}).findings.empty());
}

TEST(PackedXattrs, AFullVolumeTakesValuesThatAreNoLonger) {
  TestVolume disk;
  const InodeNumber file =
      disk->names().create(kRootInode, "file", {.mode = S_IFREG, .xattrs = kTypicalXattrs}).inode;
  const InodeNumber filler = disk.create("filler");
  uint64_t size = 0;
  for (const uint64_t step : {kMiB, kBlockBytes}) {
    while (error_from([&] { size += disk.write(filler, size, std::string(step, 'x')); }) == 0) {
    }
  }
  const auto set = [&](const Xattr& xattr) {
    return error_from(
        [&] { disk->inodes().change(file, {.xattrs = {{xattr.name, xattr.value}}}); });
  };
  EXPECT_EQ(set(acl_naming("access", {1000, 1001, 2000}, 5)), 0);
  EXPECT_EQ(set({"user.new", std::string(40, '\xfe')}), ENOSPC);
  EXPECT_TRUE(disk->inodes().has_packed_xattrs(file));
  EXPECT_EQ(set(selinux_label(std::string(40, '\xfe'))), 0);
  EXPECT_FALSE(disk->inodes().has_packed_xattrs(file));
}

TEST(PackedXattrs, ThatAreMalformedGiveAnErrorAndAFinding) {
  TestVolume disk;
  const InodeNumber file = disk.create("file");
  disk.parts().store.transact([&](Transaction& tx) {
    PackedXattrs endless{.rest = UINT32_MAX};
    endless.front.fill(std::byte{0xfd});
    endless.store_in(InodeTable(tx).edit(file));
  });
  disk.remount();
  EXPECT_EQ(error_from([&] { disk->inodes().xattrs(file); }), EIO);
  disk->close();
  const auto findings = check_volume(disk.device(), disk.clock, {}).findings;
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].path, "/file");
}

}  // namespace
}  // namespace tracklfs::test
