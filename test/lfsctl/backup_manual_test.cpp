// Runs the commands of docs/backups.md.
#include <boost/algorithm/string/replace.hpp>

#include <filesystem>

#include "lfsctl/fixture.hpp"

namespace tracklfs::test {
namespace {

class BackupManual : public Lfsctl {
 protected:
  void SetUp() override {
    REQUIRE(fuse_access());
    REQUIRE(installed({"jq", "rsync"}));
    Lfsctl::SetUp();
    format();
    mount();
    const std::string copy_image = scratch / "copy.img";
    run_checked({"mklfs", "--size", "320M", copy_image});
    copy_mount_.emplace(
        Words{"setpriv", "--pdeathsig", "KILL", find_program("mount.lfs").value_or("mount.lfs"),
              copy_image, copy, "-o", "foreground"},
        copy, Mounted::Kind::kDaemon);
    write_whole_file(scratch.make_folder("bin") + "/ssh",
                     "#!/bin/bash\n[[ $1 == -n ]] && shift\nshift\nexec bash -c \"$*\"\n");
    std::filesystem::permissions(scratch / "bin/ssh", std::filesystem::perms::owner_all);
  }

  // The commands in a section's block of that number, with this test's paths.
  std::string example(const std::string& heading, unsigned number = 1) const {
    std::string text = manual_example("docs/backups.md", heading, number);
    boost::replace_all(text, "/srv/data", mount_point);
    boost::replace_all(text, "/srv/copy", copy);
    boost::replace_all(text, "/dev/sdb1", device);
    return text;
  }

  testing::AssertionResult passes(const std::string& script) const {
    return succeeds(shell(
        fmt::format("set -o pipefail; cd /; PATH=$SCRATCH/bin:$PATH COPY='{}'\n{}", copy, script)));
  }

  testing::AssertionResult copy_matches() const {
    return passes(R"sh(changes=$(rsync -naicHAX --delete "$MNT/" "$COPY/"); echo "$changes"
                       test -z "$changes")sh");
  }

  std::string copy = scratch.make_folder("copy");

 private:
  std::optional<Mounted> copy_mount_;
};

TEST_F(BackupManual, GetsAFileBackAndRollsBack) {
  write_whole_file(at("settings.conf"), "good");
  ASSERT_TRUE(passes(example("Taking a snapshot")));
  write_whole_file(at("settings.conf"), "bad");
  const ProcessResult restored = shell(example("Getting one file back"));
  ASSERT_TRUE(succeeds(restored));
  EXPECT_NE(restored.output.find("M /settings.conf\n"), std::string::npos) << restored.output;
  EXPECT_EQ(read_whole_file(at("settings.conf")), "good");

  ASSERT_TRUE(passes(R"(rm "$MNT/settings.conf"; touch "$MNT/new")"));
  ASSERT_TRUE(passes(example("Automatic snapshots", 2)));
  unmount();
  ASSERT_TRUE(passes(example("Rolling back")));
  mount();
  EXPECT_EQ(shell("ls . .snapshots").output, ".:\nsettings.conf\n\n.snapshots:\nbefore-upgrade\n");
}

TEST_F(BackupManual, TheTimersServiceKeepsOneSnapshotOfAnHour) {
  const std::string service = fmt::format(R"sh(
    unit={}/packaging/tracklfs-snapshot@.service.in
    eval "$(sed -n 's/^Environment=/export /p; s|%f|"$MNT"|; s|^ExecStart=@bin@/||p' "$unit")"
  )sh",
                                          std::filesystem::current_path().native());
  ASSERT_TRUE(passes(service + service + service));
  const Json left = ask({"snapshot", "list", mount_point}).at("snapshots");
  ASSERT_FALSE(left.empty());
  EXPECT_LE(left.size(), 2) << "a new hour may have begun";
  EXPECT_EQ(left[0].at("automatic"), true);
}

TEST_F(BackupManual, CopiesEveryNightAndRestoresALostVolume) {
  const std::string heading = "A nightly copy to another machine";
  const std::string next_night = "sleep 1\n" + example(heading);
  write_whole_file(at("large"), seeded_text(1, 3 * kMiB));
  ASSERT_TRUE(succeeds(shell("mkdir -p a/b; echo one >a/b/file; ln a/b/file link; ln -s a to")));
  ASSERT_TRUE(passes(example(heading)));
  EXPECT_TRUE(copy_matches());

  ASSERT_TRUE(succeeds(shell("mv a c; echo two >>link; rm to; truncate -s 1M large")));
  ASSERT_TRUE(passes(next_night));
  EXPECT_TRUE(copy_matches());
  EXPECT_EQ(number("stat", mount_point, "snapshot_count"), 1);
  EXPECT_EQ(number("stat", copy, "snapshot_count"), 2);

  unmount();
  format("128M", {"--force"});
  mount();
  ASSERT_TRUE(passes(example(heading, 2)));
  EXPECT_EQ(read_whole_file(at("c/b/file")), "one\ntwo\n");
  write_whole_file(at("after"), "the restore");
  ASSERT_TRUE(passes(next_night));
  EXPECT_TRUE(copy_matches());
}

TEST_F(BackupManual, PostgresSnapshottedUnderLoadStartsFromTheCopy) {
  const bool has_postgres = run_shell("ls /usr/lib/postgresql/*/bin/pg_amcheck").status == 0;
  REQUIRE(has_postgres && geteuid() == 0 ? "" : "it needs root, and PostgreSQL");
  const std::string start = R"sh(
    PATH=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1):$PATH:/usr/sbin
    export PGHOST=$SCRATCH/sockets PGPORT=5432 PGCTLTIMEOUT=240
    as() { runuser -u postgres -- "$@"; }
    stop() { as pg_ctl stop -m immediate -D "$1/postgresql"; }
    commits() { as psql -Atc 'SELECT count(*) FROM pgbench_history'; }
    trap 'stop "$MNT" || true; stop "$COPY" || true; wait' EXIT

    install -d -o postgres -m 700 "$MNT/postgresql" "$PGHOST"
    as initdb --no-sync --no-locale --data-checksums --wal-segsize 1 "$MNT/postgresql"
    printf "listen_addresses = ''\nunix_socket_directories = '%s'\n" "$PGHOST" \
      >>"$MNT/postgresql/postgresql.conf"
    as pg_ctl start -D "$MNT/postgresql" -l "$PGHOST/log"
    as pgbench --initialize --quiet
    as pgbench --client 3 --time 280 &
    load=$!
    until committed=$(commits); ((committed >= 100)); do sleep 0.1; done
  )sh";
  const std::string lose_the_server = R"sh(
    kill -0 $load
    stop "$MNT"
  )sh";
  const std::string audit = R"sh(
    (($(commits) >= committed))
    test "$(as psql -Atc 'SELECT count(DISTINCT total) FROM (
      SELECT sum(abalance) AS total FROM pgbench_accounts UNION ALL
      SELECT sum(bbalance) FROM pgbench_branches UNION ALL
      SELECT sum(delta) FROM pgbench_history) AS totals')" = 1
  )sh";
  EXPECT_TRUE(passes(start + example("A live PostgreSQL") + lose_the_server +
                     example("A live PostgreSQL", 2) + audit));
}

}  // namespace
}  // namespace tracklfs::test
