#include "posix/posix_fixture.hpp"

namespace tracklfs::test {
namespace {

TEST_F(PosixTest, RsyncAndTarReproduceAnAwkwardTree) {
  REQUIRE(installed({"rsync", "setfacl", "setfattr"}));
  ASSERT_TRUE(passes(R"sh(
    mkdir -p source/{'with space',$'new\nline',$'\xff\xfe',-dash}
    cd source
    head -c 300000 /dev/urandom >'with space/file'
    ln 'with space/file' $'\xff\xfe/hard'
    ln -s ../nowhere ./-dash/soft
    mkfifo pipe
    echo end | dd of=sparse bs=1M seek=20 status=none
    touch -d '1960-01-01 00:00:00.5' old
    setfacl -m u:7:rw sparse
    setfacl -d -m g:7:rx ./-dash
    setfattr -n user.colour -v 0x00ff00 old
    cd ..
    rsync -aHAXS source/ by_rsync/
    mkdir by_tar
    tar -cS --acls --xattrs -C source . | tar -xp --acls --xattrs -C by_tar)sh"));
  remount();
  EXPECT_TRUE(passes(R"sh(
    for copy in by_rsync by_tar; do
      same "$(rsync -aHAXS --checksum --dry-run --itemize-changes --delete source/ $copy/)" ''
      same $(stat -c %h "$copy/with space/file") 2
      (( $(du -k $copy/sparse | cut -f1) < 100 ))
    done)sh"));
}

TEST_F(PosixTest, SqliteInWalModeKeepsItsCommitsThroughACrash) {
  REQUIRE(installed({"sqlite3"}));
  ASSERT_TRUE(passes(R"sh(
    sqlite3 db 'pragma journal_mode=wal; create table t(x)'
    for writer in 1 2 3; do
      { echo .timeout 60000; yes 'insert into t values(randomblob(3000));' | head -50 || true; } | sqlite3 db &
    done
    wait)sh"));
  crash_and_mount();
  EXPECT_TRUE(passes(
      R"sh(same "$(sqlite3 db 'pragma integrity_check; select count(*) from t' | xargs)" 'ok 150')sh"));
}

TEST_F(PosixTest, AProgramOnTheVolumeRuns) {
  ASSERT_TRUE(passes("cp /bin/echo program"));
  remount();
  EXPECT_TRUE(passes("same $(./program hello) hello"));
  remount("noexec");
  EXPECT_TRUE(passes("refuses denied ./program"));
}

}  // namespace
}  // namespace tracklfs::test
