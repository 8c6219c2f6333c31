// Health, metrics, hooks and locate, with the commands of docs/monitoring.md.
#include <boost/algorithm/string/replace.hpp>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <future>

#include "control/socket/status_server.hpp"
#include "device/image.hpp"
#include "lfsctl/fixture.hpp"

namespace tracklfs::test {
namespace {

class Monitoring : public Lfsctl {
 protected:
  void SetUp() override {
    REQUIRE(installed({"jq"}));
    Lfsctl::SetUp();
  }

  std::string example(const std::string& heading, unsigned number = 1) const {
    std::string text = manual_example("docs/monitoring.md", heading, number);
    boost::replace_all(text, "/srv/data", mount_point);
    boost::replace_all(text, "/etc/tracklfs", scratch / "etc");
    boost::replace_all(text, "/var/lib/prometheus/node-exporter", scratch.path());
    return text;
  }

  testing::AssertionResult passes(const std::string& script) const {
    return succeeds(shell(R"sh(
      cd $SCRATCH
      set +o pipefail
      trap 'echo "failed: $BASH_COMMAND" >&2' ERR
      has() { local text; text=$(cat); [[ $text == *"$1"* ]] || ! echo "$text" >&2; }
      lacks() { ! has "$1" 2>/dev/null; }
      await() { for _ in {1..2000}; do grep -qsF -e "$1" "$2" && return; sleep 0.01; done; false; }
      offset_of() { lfsctl dump $MNT file "$1" --json | jq '.extents[0].offset'; }
      spoil() { printf damage | dd of=$IMAGE bs=1 seek=$(offset_of $1) conv=notrunc status=none; }
      nobody() {
        [[ -e lfsctl ]] || cp "$(command -v lfsctl)" .
        setpriv --reuid 65534 --regid 65534 --clear-groups ./lfsctl "$@"
      }
      )sh" + script));
  }

  void mount_with_a_file(Words options = {}) {
    options.insert(options.end(), {"--geometry", "none"});
    format("32M", options);
    mount();
    write_whole_file(at("secret"), seeded_text(1, 64 * kKiB));
    remount();
  }
};

TEST_F(Monitoring, HealthInJsonTellsEveryStateApart) {
  mount_with_a_file();
  EXPECT_TRUE(passes("{\n" + example("Health") + "} | has healthy"));
  EXPECT_TRUE(passes(R"sh(
    is() {
      local code=0
      lfsctl health $2 --json >health.json || code=$?
      jq -r '"\(.status) \(.healthy) \(.problems | length > 0)"' health.json | has "$1 false true"
      ((code == 1))
    }
    is not_mounted $SCRATCH
    is unknown missing.img
    mklfs --geometry none --size 32M ruined.img
    for at in 16 528; do dd if=/dev/zero of=ruined.img bs=4K seek=$at count=1 conv=notrunc; done
    is damaged ruined.img
    mklfs --geometry none --size 32M --mirror a.img,b.img
    is degraded a.img
    spoil /secret
    lfsctl scrub $MNT | has /secret
    is damaged $MNT)sh"));
}

TEST_F(Monitoring, AnotherUserGetsHealthAndMetricsButNoNamesAndNoPower) {
  REQUIRE(geteuid() == 0 ? "" : "it needs root");
  mount_with_a_file();
  EXPECT_TRUE(passes(R"sh(
    lfsctl snapshot create $MNT secret-too
    nobody health $MNT | has good
    diff <(nobody metrics $MNT) <(lfsctl metrics $MNT)
    spoil /secret
    lfsctl scrub $MNT | has /secret
    nobody health $MNT --json | has '"status": "damaged"'
    { nobody health $MNT --json || nobody metrics $MNT; } | lacks secret
    nobody health $MNT --json --clear-errors | has no_permission
    nobody scrub $MNT 2>&1 | has 'only root'
    nobody locate $MNT $IMAGE 9000 2>&1 | has 'only root'
    mklfs --geometry none --size 32M private.img; chmod 600 private.img
    nobody health private.img --json | has no_permission)sh"));
  daemon().signal(SIGKILL);
  daemon().wait();
  EXPECT_TRUE(succeeds(run_shell(fmt::format(R"sh(
    set +o pipefail
    for user in 0 65534; do
      ask() {{ setpriv --reuid $user {0}/lfsctl "$@"; }}
      ask health {1} --json | grep '"status": "daemon_dead"'
      ask metrics {1} | grep '^tracklfs_up.* 0$'
    done)sh",
                                             scratch.path(), mount_point))));
  crash();
}

TEST_F(Monitoring, CallersWhoWaitTogetherShareOneAnswer) {
  const device::MountEntry mount{.device_number = fmt::format("none:{}", getpid()),
                                 .owner = getuid()};
  const control::ControlAddress address(mount);
  std::promise<void> all_wait;
  const std::future<void> crowd = all_wait.get_future();
  std::atomic<int> answers = 0;
  const control::StatusServer server(address, [&](const Json&, const Progress&) {
    crowd.wait_for(std::chrono::minutes(1));
    return Json(++answers);
  });
  std::vector<control::ControlSocket> callers;
  while (callers.size() < 50) {
    callers.push_back(control::ControlSocket::connect_as_anyone(mount));
  }
  all_wait.set_value();
  Json message;
  ASSERT_TRUE(callers.back().wait_for_message(std::chrono::minutes(1)));
  ASSERT_TRUE(callers.back().receive(message));
  EXPECT_EQ(message.at("result"), 1);
}

// The image is emptied meanwhile, which any read would notice.
TEST_F(Monitoring, AskingAReadOnlyMountAgainLeavesItsDriveAlone) {
  mount_with_a_file();
  unmount();
  mount("ro");
  EXPECT_TRUE(passes(R"sh(
    look() { lfsctl stat $MNT --json; lfsctl health $MNT --json; lfsctl metrics $MNT; }
    look >before
    lacks unmeasured <before
    cp $IMAGE whole.img
    trap 'dd if=whole.img of=$IMAGE bs=1M conv=notrunc,sparse,fsync status=none' EXIT
    fallocate --punch-hole -l 32M $IMAGE
    look | diff before -)sh"));
}

TEST_F(Monitoring, AProblemIsOneLineToAHookWhateverNamesItQuotes) {
  EXPECT_TRUE(passes(R"sh(
    mkdir hooks $'odd\n~name'
    printf '#!/bin/sh\njq -r ".problems[]" >%s/lines\n' $SCRATCH >hooks/keep
    chmod +x hooks/keep
    lfsctl health $'odd\n~name' --watch --hooks hooks >log &
    watcher=$!
    trap 'kill $watcher' EXIT
    await '~name' lines
    has 'odd\x0a~name' <lines)sh"));
}

TEST_F(Monitoring, HooksRunOnceForEachChangeEvenIfAnotherFails) {
  mount_with_a_file();
  std::string watch = example("A hook for changes", 2);
  boost::replace_all(watch, "\n", " --interval 20ms >log 2>errors &\n");
  EXPECT_TRUE(passes(example("A hook for changes") + R"sh(
    printf '#!/bin/sh\nexit 3\n' >etc/health.d/fails
    printf '#!/bin/sh\n{ cat; echo "$2"; } >>%s/mails\n' $SCRATCH >mail
    chmod +x mail etc/health.d/fails
    PATH=$SCRATCH:$PATH
    )sh" + watch + R"sh(
    watcher=$!
    trap 'kill $watcher' EXIT
    await healthy log
    spoil /secret
    lfsctl scrub $MNT | has /secret
    await 'is damaged' mails
    rm $MNT/secret
    lfsctl scrub $MNT
    await 'is healthy' mails
    diff mails - <<END
damaged blocks met since the last clean scrub or check: 1
$MNT is damaged
$MNT is healthy
END
    has 'exited with 3' <errors)sh"));
  EXPECT_TRUE(says(1, "mount point", {"health", image, "--watch"}));
  EXPECT_TRUE(says(2, "--watch", {"health", mount_point, "--hooks", "folder"}));
}

TEST_F(Monitoring, ADaemonThatHangsIsReportedAndSoIsItsReturn) {
  mount_with_a_file();
  EXPECT_TRUE(passes(fmt::format("daemon={}", daemon().id()) + R"sh(
    mkdir hooks
    printf '#!/bin/sh\necho "$2 $(jq -c .problems)" >>%s/calls\n' $SCRATCH >hooks/keep
    chmod +x hooks/keep
    lfsctl health $MNT --watch --hooks hooks --interval 20ms --timeout 200ms >log &
    watcher=$!
    trap 'kill -CONT $daemon; kill $watcher' EXIT
    await healthy log
    kill -STOP $daemon
    await 'does not answer' calls
    lfsctl health $MNT --json --timeout 100ms | jq -r .status | has unknown
    kill -CONT $daemon
    await healthy calls)sh"));
  EXPECT_TRUE(says(2, "timeout must be", {"health", mount_point, "--timeout", "0s"}));
}

TEST_F(Monitoring, MetricsFollowTheVolumeAndKeepALabelAsText) {
  mount_with_a_file({"-L", "a\"b\\c"});
  EXPECT_TRUE(passes(R"sh(
    value() { lfsctl metrics $MNT | sed -n "s/^tracklfs_$1{.*} //p"; }
    (($(value scrub_finished_timestamp_seconds) == 0))
    for count in 1 2 3; do echo $count >>$MNT/log; sync $MNT/log; done
    (($(value commit_duration_seconds_count) >= 3))
    lfsctl scrub $MNT
    (($(date +%s) - $(value scrub_finished_timestamp_seconds) < 300))
    (($(value size_bytes) == $(df -B1 --output=size $MNT | tail -n 1)))
    )sh" + example("Metrics") +
                     R"sh(has 'label="a\"b\\c"' <data.prom)sh"));
  const std::string page = read_whole_file("docs/monitoring.md");
  for (const Json& metric : ask({"metrics", mount_point}).at("metrics").get<std::vector<Json>>()) {
    const std::string name = metric.at("name").get<std::string>().substr(strlen("tracklfs_"));
    EXPECT_TRUE(name.starts_with("commit_duration") || page.find("`" + name + "`") != page.npos)
        << "the manual lacks " << name;
  }
}

TEST_F(Monitoring, PromtoolAcceptsTheMetricsAndTheManualsAlerts) {
  REQUIRE(installed({"promtool"}));
  mount_with_a_file({"-L", "a\"b\\c\n\xff"});
  write_whole_file(scratch / "manual", read_whole_file("docs/monitoring.md"));
  EXPECT_TRUE(passes(R"sh(
    mklfs --geometry none --size 32M --raid5 a,b,c
    lfsctl scrub $MNT
    for target in $MNT a,b,c a,b missing; do
      lfsctl metrics $target | tee metrics | promtool check metrics
      has tracklfs_up <metrics
    done
    { echo 'groups: [{name: lfs, rules: ['
      sed -n '/^| Alert on/,/^$/s/.*`\(.*\)`.*/  {alert: a, expr: "\1"},/p' manual
      echo ']}]'; } >rules.yml
    promtool check rules --lint none rules.yml | has '5 rules')sh"));
}

TEST_F(Monitoring, AScrubIsRememberedAndTheTimersServiceWaitsUntilTheNextIsDue) {
  mount_with_a_file();
  const std::string service = fmt::format(R"sh(
    unit={}/packaging/tracklfs-scrub@.service.in
    eval "$(sed -n 's/^Environment=/export /p; s|%f|"$MNT"|; s|^ExecStart=@bin@/||p' "$unit")" )sh",
                                          std::filesystem::current_path().native());
  EXPECT_TRUE(says(0, "never been scrubbed", {"stat", mount_point}));
  EXPECT_TRUE(passes(service + "| has Checked"));
  crash();
  EXPECT_TRUE(says(0, "a recent scrub found no damage", {"stat", device}));
  mount();
  EXPECT_TRUE(passes(service + "| has 'not due'"));
  EXPECT_TRUE(passes(example("Scrubbing")));
  EXPECT_TRUE(says(0, "Checked", {"scrub", mount_point, "--every", "0"}));
}

TEST_F(Monitoring, TheVerdictsAndTheReportSayWhatToDo) {
  mount_with_a_file();
  EXPECT_TRUE(passes(example("A look by hand") + R"sh(
    has 'no damage has been met' <volume.html
    lacks 'class="problem"' <volume.html
    lfsctl stat $MNT | has 'leaves the cleaner room'
    lfsctl cost $MNT | has 'too little'
    cat /dev/zero >$MNT/large || sync $MNT/large
    lfsctl cost $MNT | grep '^Good'
    truncate -s -1M $MNT/large
    lfsctl snapshot create $MNT 'a<b'
    truncate -s 0 $MNT/large
    lfsctl stat $MNT | has 'makes overwriting slow'
    lfsctl report $MNT -o volume.html
    has 'a&#60;b' <volume.html
    has 'snapshots hold' <volume.html)sh"));
}

TEST_F(Monitoring, LocateNamesEveryLinkAndSnapshotAndWhatElseLiesThere) {
  mount_with_a_file();
  EXPECT_TRUE(passes(R"sh(
    sector=$(($(offset_of /secret) / 512 + 11))
    locate() { lfsctl locate $MNT $IMAGE "$@" 2>&1; }
    mkdir $MNT/folder; ln $MNT/secret $MNT/folder/link
    lfsctl snapshot create $MNT old
    locate $sector | has ' /secret: its contents, from byte 4096'
    locate $sector | has ' /folder/link'
    rm $MNT/secret $MNT/folder/link
    locate $sector | lacks ' /secret'
    locate $sector | has ' /.snapshots/old/secret'
    locate 3 | has superblock
    locate 5000 | has journal
    locate 0 --count 65536 | has 'the inode table'
    locate 65536 | has 'beyond its end'
    locate 18446744073709551615 | has 'beyond its end'
    locate 12x | has 'whole number'
    lfsctl locate $MNT sdz 1 2>&1 | has 'no part of the volume'
    lfsctl snapshot delete $MNT old
    locate $sector | has 'nothing that is in use')sh"));
}

// The file's blocks say which they are, so the drives themselves tell where they lie.
TEST_F(Monitoring, LocateFindsABlockOnEveryKindOfArray) {
  for (const auto& [making, drives] :
       {std::pair{"mklfs --geometry none --size 32M --raid5 a,b,c", "a,b,c"},
        {"mklfs --geometry none --size 32M --mirror d,e", "d,e"},
        {"mklfs --geometry none --size 32M f; truncate -s 32M g; lfsctl attach f g", "f,g"}}) {
    EXPECT_TRUE(passes(fmt::format("{}; drives={}", making, drives) + R"sh(
      mount.lfs $drives $MNT
      trap 'lfsctl umount $MNT' EXIT
      for block in 100 101 102 103; do printf "%-4096s" "block$block"; done >$MNT/file
      lfsctl umount $MNT
      trap - EXIT
      found=0
      for drive in ${drives//,/ }; do
        for match in $(grep -abo 'block10[0-3] ' $drive); do
          lfsctl locate $drives $drive $((${match%:*} / 512)) >answer
          grep -q -e journal -e parity answer && continue
          has "/file: its contents, from byte $(((${match#*block} - 100) * 4096))" <answer
          ((++found))
        done
        lfsctl locate $drives $drive 0 | has labels
      done
      ((found >= 4)))sh"));
  }
}

TEST_F(Monitoring, LocateCountsFromTheStartOfTheWholeDiskAsTheKernelDoes) {
  REQUIRE(loop_access());
  REQUIRE(installed({"addpart"}));
  create_image(image, 64 * kMiB);
  std::string locate = example("From the kernel's log to a file");
  boost::replace_all(locate, "sdb 123456", "${disk#/dev/} $((sector + 4096))");
  EXPECT_TRUE(passes(R"sh(
    disk=$(losetup --find --show --partscan $IMAGE)
    trap 'lfsctl umount $MNT || true; losetup -d $disk' EXIT
    addpart $disk 1 4096 65536
    IFS=: read -r major minor </sys/class/block/${disk#/dev/}p1/dev
    mount -t tmpfs tmpfs $MNT; mknod $MNT/part b $major $minor
    part=$MNT/part; nodes=$MNT; mkdir $MNT/volume; MNT=$MNT/volume
    trap 'lfsctl umount $MNT || true; umount -l $nodes; losetup -d $disk' EXIT
    mklfs --geometry none $part
    mount.lfs $part $MNT
    head -c 8192 /dev/urandom >$MNT/file
    lfsctl scrub $MNT
    sector=$(($(offset_of /file) / 512))
    lfsctl locate $MNT $part $sector | has '/file: its contents, from byte 0'
    lfsctl locate $MNT $disk 4095 2>&1 | has 'no part of the volume'
    { )sh" + boost::replace_all_copy(locate, mount_point, "$MNT") +
                     "} | has '/file: its contents, from byte 0'"));
}

}  // namespace
}  // namespace tracklfs::test
