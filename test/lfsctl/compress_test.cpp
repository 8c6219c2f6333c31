// Compression through the commands and real mounts.
#include "lfsctl/fixture.hpp"

namespace tracklfs::test {
namespace {

class LfsctlCompress : public Lfsctl {
 protected:
  // The script has $SCRATCH/text, which compresses well, and these functions.
  testing::AssertionResult passes(const std::string& script) const {
    return succeeds(shell(R"sh(
        [ -e $SCRATCH/text ] || seq -f 'This is line %g of the text.' 20000 >$SCRATCH/text
        same() { [ "$1" = "$2" ] || { echo "'$1' is not '$2'" >&2; false; }; }
        show() { key=$1; shift; lfsctl compress --json "$@" | jq -r ".$key"; }
        shrunk() { show files "$1" >/dev/null; [ $(($(stat -c '%b * 1024 < %s' "$1"))) = 1 ]; }
        plain() { if shrunk "$1"; then echo "$1 has shrunk" >&2; false; fi; }
        letters() { lsattr -d "$1" | cut -d' ' -f1 | tr -d -- -; }
        )sh" + script));
  }
};

TEST_F(LfsctlCompress, TheMountOptionHoldsForNewDataAndChangesOnARemount) {
  REQUIRE(loop_access() + installed({"jq"}));
  format("32M");
  EXPECT_TRUE(
      exits_with(1, run_program({"mount.lfs", device, mount_point, "-o", "compress=gzip"})));
  mount();
  EXPECT_TRUE(passes(R"sh(
      cp $SCRATCH/text before; plain before
      for option in compress compress=lz4 compress=zstd:9; do
        mount.lfs $DEVICE $MNT -o remount,$option
        cp $SCRATCH/text $option; shrunk $option
      done
      mount.lfs $DEVICE $MNT -o remount,noatime
      same $(lfsctl stat --json $MNT | jq -r .compression) zstd:9
      lfsctl stat $MNT | grep 'Compression .* zstd:9; it saves'
      lfsctl metrics $MNT | grep '^tracklfs_compression_saved_bytes.* [1-9][0-9]\{5,\}$'
      mount.lfs $DEVICE $MNT -o remount,compress=off
      cp $SCRATCH/text after; plain after; plain before)sh"));
  remount();
  EXPECT_TRUE(passes("for file in *; do cmp $file $SCRATCH/text; done"));
}

TEST_F(LfsctlCompress, DumpGivesEachClustersStoredLength) {
  REQUIRE(loop_access() + installed({"jq"}));
  format("32M");
  mount("compress=zstd");
  EXPECT_TRUE(passes(R"sh(
      head -c 32K $SCRATCH/text >file; shrunk file
      sum='[.extents[] | select(.compressed).stored_length] | add'
      same $(lfsctl dump --json $MNT file /file | jq "$sum") $(($(stat -c '%b * 512' file))))sh"));
}

TEST_F(LfsctlCompress, ChattrSetsItAndNewFilesInheritIt) {
  REQUIRE(loop_access() + installed({"jq", "chattr"}));
  format("32M");
  mount("compress=lz4");
  EXPECT_TRUE(passes(R"sh(
      mkdir on off; chattr +c on; chattr +m off; mkdir on/inner
      cp $SCRATCH/text on/inner/file; cp $SCRATCH/text off/file
      same "$(letters on/inner/file) $(letters off/file) $(letters .)" 'c m '
      same $(show setting on/inner/file) lz4; shrunk on/inner/file; plain off/file
      lfsctl compress on zstd:7; chattr +d on; same $(show setting on) zstd:7
      chattr +m on; same $(letters on) dm
      chattr -m on; same $(show setting on) unset
      chattr +i +c off/file; same $(letters off/file) ic
      if chattr -c off/file; then false; fi
      chattr -i -c off/file; same "$(letters off/file)" '')sh"));
}

TEST_F(LfsctlCompress, RewritingConvertsATreeAndKeepsItsContentsAndTimes) {
  REQUIRE(loop_access() + installed({"jq", "chattr"}));
  format("32M");
  mount();
  EXPECT_TRUE(passes(R"sh(
      odd=tree/$(printf 'odd\377\n name'); mkdir -p tree/inner tree/other
      for file in outside tree/inner/file tree/sealed "$odd"; do cp $SCRATCH/text "$file"; done
      ln tree/inner/file tree/link; ln -s ../outside tree/symlink; mkfifo tree/pipe
      dd if=$SCRATCH/text of=tree/sparse bs=1M seek=1M status=none
      chattr +i tree/sealed; touch -d 2001-02-03 tree/link
      mount -t tmpfs tmpfs tree/other; trap 'umount tree/other' EXIT; touch tree/other/file
      same "$(show files tree) $(show ratio tree)" '4 1'

      lfsctl compress tree zstd; same $(show setting tree/inner) unset
      same $(show immutable_files tree lz4 --recursive) 1
      same $(show setting "$odd") lz4; plain tree/link
      same $(show rewritten_files tree --rewrite) 3
      shrunk tree/link; shrunk "$odd"; plain tree/sealed; plain outside
      same $(date -r tree/link +%F) 2001-02-03
      same $(show stored_bytes tree/inner) $(du -B1 tree/link | cut -f1)
      same $(show compressed_files tree) 3; lfsctl compress tree | grep '^Ratio .* [12]\.'
      same $(show compressed_files tree/inner off --rewrite) 0; plain tree/link)sh"));
  unmount();
  EXPECT_EQ(ask({"compress", device, "zstd", "--rewrite"}).at("compressed_files"), 4);
  EXPECT_TRUE(fsck_is_clean());
  mount();
  EXPECT_TRUE(
      passes(R"sh(for file in outside tree/link tree/odd*; do cmp "$file" $SCRATCH/text; done
                          cmp -i 1T:0 tree/sparse $SCRATCH/text)sh"));
}

TEST_F(LfsctlCompress, SaysWhatItCannotDo) {
  REQUIRE(installed({"jq"}));
  format("16M");
  mount();
  ASSERT_TRUE(passes("cp $SCRATCH/text bad; cp bad good; mkfifo pipe; lfsctl snapshot create . s"));
  EXPECT_TRUE(says(2, "no method", {"compress", mount_point, "zstd:20"}));
  EXPECT_TRUE(says(2, "needs a METHOD", {"compress", mount_point, "--recursive"}));
  EXPECT_TRUE(says(1, "No such file", {"compress", at("missing"), "lz4"}));
  EXPECT_TRUE(says(1, "only files and directories", {"compress", at("pipe"), "lz4"}));
  EXPECT_TRUE(says(1, "snapshots are read-only", {"compress", at(".snapshots/s/good"), "lz4"}));
  EXPECT_EQ(number("compress", at(".snapshots/s"), "files"), 2U);
  EXPECT_EQ(number("compress", mount_point, "files"), 2U);

  const uint64_t offset = ask({"dump", mount_point, "file", "/bad"})["extents"][0].at("offset");
  unmount();
  damage_image(offset);
  mount("ro");
  EXPECT_TRUE(says(1, "is read-only", {"compress", mount_point, "lz4"}));
  remount();
  EXPECT_TRUE(says(1, "/bad: is damaged", {"compress", mount_point, "lz4", "--rewrite"}));
  EXPECT_TRUE(passes("shrunk good; rm bad; lfsctl snapshot delete . s"));

  ASSERT_TRUE(passes("for n in $(seq 30); do cat $SCRATCH/text; done >large; shrunk large"));
  EXPECT_TRUE(says(1, "/large: no space is left", {"compress", at("large"), "off", "--rewrite"}));
  EXPECT_TRUE(passes("for n in $(seq 30); do cat $SCRATCH/text; done | cmp - large"));
}

TEST_F(LfsctlCompress, TheManualsExamplesWork) {
  REQUIRE(loop_access() + installed({"chattr"}));
  format("32M");
  mount();
  std::string script = manual_example("docs/compression.md", "Choosing what is compressed") +
                       manual_example("docs/compression.md", "Converting and measuring");
  for (size_t found = 0; (found = script.find("/srv/data")) != std::string::npos;) {
    script.replace(found, std::string_view("/srv/data").size(), "$MNT");
  }
  EXPECT_TRUE(passes("mkdir logs db src; cp $SCRATCH/text logs\n" + script));
  EXPECT_EQ(number("compress", mount_point, "compressed_files"), 1U);
}

// How many drives the volume has; one stands for a drive with sectors of 4 KiB.
class LfsctlCompressOn : public LfsctlCompress, public testing::WithParamInterface<int> {};

TEST_P(LfsctlCompressOn, DataOutlivesACrashDamageTheCleanerAndAStream) {
  REQUIRE(installed({"jq"}));
  const bool is_redundant = GetParam() > 1;
  if (is_redundant) {
    for (int member = 1; member < GetParam(); ++member) {
      device += fmt::format(",{}.{}", image, member);
    }
    format("32M", {GetParam() == 2 ? "--mirror" : "--raid5"});
  } else {
    REQUIRE(loop_access());
    attach_loop("32M", {.sector_bytes = 4096});
    format();
  }
  mount("compress=zstd");
  ASSERT_TRUE(passes(R"sh(
      cp $SCRATCH/text $SCRATCH/changed; cp $SCRATCH/text file; head -c 700 file >small
      lfsctl snapshot create . old
      for each in file $SCRATCH/changed; do
        printf new | dd of=$each bs=1 seek=70000 conv=notrunc status=none
        truncate -s 500001 $each; cat $SCRATCH/text $SCRATCH/text >>$each; sync $each
      done)sh"));
  crash();
  mount("compress=lz4");
  const std::string is_whole = R"sh(
      cmp file $SCRATCH/changed; shrunk file; head -c 700 file | cmp - small
      cmp .snapshots/old/file $SCRATCH/text)sh";
  EXPECT_TRUE(passes("lfsctl clean . --up-to 100; lfsctl snapshot create . new" + is_whole));
  unmount();
  if (is_redundant) {
    ASSERT_TRUE(passes(R"sh(
        for at in $(LC_ALL=C grep -obUaP '\x28\xb5\x2f\xfd' $IMAGE | LC_ALL=C cut -d: -f1); do
          printf bad | dd of=$IMAGE bs=1 seek=$((at + 40)) conv=notrunc status=none
        done)sh"));
    EXPECT_GT(number("scrub", device, "repaired_blocks"), 0U);
  }
  EXPECT_TRUE(fsck_is_clean());

  ASSERT_TRUE(passes(R"sh(
      mklfs -q --size 32M $SCRATCH/copy
      lfsctl send $DEVICE old | tee $SCRATCH/stream | lfsctl receive $SCRATCH/copy
      lfsctl send $DEVICE new --since old | lfsctl receive $SCRATCH/copy
      [ $(lfsctl send $DEVICE old --plain | wc -c) -gt $((4 * $(wc -c <$SCRATCH/stream))) ])sh"));
  device = scratch / "copy";
  EXPECT_TRUE(fsck_is_clean());
  mount();
  EXPECT_TRUE(passes(is_whole));
}

INSTANTIATE_TEST_SUITE_P(Drives, LfsctlCompressOn, testing::Values(1, 2, 3));

}  // namespace
}  // namespace tracklfs::test
