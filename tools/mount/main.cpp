#include "base/log.hpp"
#include "cli/command.hpp"
#include "daemon/daemon.hpp"
#include "daemon/kernel_mount.hpp"
#include "daemon/late_drives.hpp"
#include "daemon/process.hpp"
#include "daemon/second_mount.hpp"
#include "open/identify.hpp"

namespace tracklfs::mount {
namespace {

// As in mount(8).
constexpr cli::ExitCodes kMountExitCodes{.failure = 32, .usage = 1, .interrupted = 8};

constexpr Duration kBusyRetryInterval = std::chrono::milliseconds(100);

constexpr const char* kMountDetails =
    R"(DEVICE is a block device, an image, sim:MODEL:IMAGE, LABEL=name, UUID=uuid, or the members of an
array joined by commas. Besides the usual ones (ro, noatime, nosuid, remount ...), OPTIONS are:
  cache=SIZE        a bound on the daemon's caches (without it they suit the machine)
  commit=DURATION   how soon everything becomes durable without fsync (5s)
  compress=METHOD   compress new data: zstd, zstd:1 to zstd:19, lz4 or off (off)
  reserve_root=SIZE|PERCENT%  keep this much of the space for root (none)
  journal=MODE      skip (the default) or sequential
  journal_device=DEVICE  where the volume's UUID does not find it; none, with ro, does without
  cleaner=POLICY    cost-benefit (the default), greedy or sprite
  heads=N           log heads that data is sorted into by lifetime (5)
  fastband=on|off   move often-read data to the outer tracks (off)
  autodefrag=on|off  in idle time, rewrite scattered files that are often scanned (on)
  degraded          mount an array that lacks a member
  norecovery        with ro: leave the journal alone, and show the last checkpoint
  noidmap           refuse idmapped mounts, so that the kernel names every caller
  x-tracklfs.restart  in fstab: have systemd mount it again if its daemon dies
  wait=DURATION     how long to wait for drives that are missing (0; at boot 90s)
  nfs=sync|async    whether what an NFS server changes is durable at once (sync)
  allow_other       let other users into an ordinary user's mount
  foreground        stay on the terminal, and log to stderr)";

std::string option_list(const cli::Arguments& arguments) {
  std::string list;
  for (const std::string& part : arguments.all("options")) {
    list += part + ",";
  }
  return list + (arguments.has("read-only") ? "ro" : "");
}

void mount_and_serve(const std::string& device, const std::string& directory,
                     const daemon::MountOptions& options, const daemon::Ready& ready) {
  daemon::prepare_to_serve();
  const std::string mount_point = daemon::prepare_mount_point(directory);
  daemon::wait_for_drives(device, options.journal_device, options.wait);
  const std::string resolved = open::resolve_device(device);
  if (open::is_array_mounted_on(resolved, mount_point)) {
    log(Severity::kInfo, "{}: already mounted on {}", device, directory);
    return;
  }
  // At boot, another line of fstab may be recovering the same volume.
  const TimePoint deadline = system_clock().now() + options.wait;
  std::optional<daemon::Daemon> server;
  while (!server && !daemon::bind_to_first_mount(resolved, mount_point, options)) {
    try {
      server.emplace(resolved, options);
    } catch (const Error& error) {
      if (error.code() != EBUSY || system_clock().now() >= deadline) {
        throw;
      }
      system_clock().sleep_for(kBusyRetryInterval);
    }
  }
  if (server) {
    server->serve(mount_point, ready);
  }
}

int run_mount(const cli::Arguments& arguments) {
  daemon::occupy_standard_descriptors();
  const std::string& device = arguments.operand(0);
  if (arguments.has("identify")) {
    fmt::print("{}", open::udev_properties(device));
    return 0;
  }
  const std::string list = option_list(arguments);
  const daemon::MountOptions options = daemon::parse_mount_options(list, arguments.has("sloppy"));
  if (arguments.operands().size() < 2 && !options.has(MS_REMOUNT)) {
    throw cli::UsageError("DIR is missing");
  }
  const std::string& directory = arguments.operands().back();

  if (arguments.has("fake")) {
    return 0;
  }
  if (const std::optional<std::string> target = arguments.text("namespace")) {
    daemon::enter_mount_namespace(*target);
  }
  if (options.has(MS_REMOUNT)) {
    daemon::remount(directory, list, options);
    return 0;
  }
  if (options.foreground) {
    mount_and_serve(device, directory, options, [] {});
    return 0;
  }
  return daemon::run_in_background([&](const daemon::Ready& ready) {
    mount_and_serve(device, directory, options, [&] {
      if (arguments.has("verbose")) {
        log(Severity::kInfo, "{}: mounted on {}", device, directory);
      }
      ready();
    });
    return 0;
  });
}

}  // namespace
}  // namespace tracklfs::mount

int main(int argc, char** argv) {
  const tracklfs::cli::Command command{
      .name = "mount.lfs",
      .purpose = "Mount a trackLFS volume.",
      .operands = {"DEVICE", "[DIR]"},
      .options = {{"options,o", "OPTIONS", "mount options, joined by commas"},
                  {"read-only,r", "", "the same as -o ro"},
                  {"sloppy,s", "", "ignore unknown mount options"},
                  {"fake,f", "", "check the options, and mount nothing"},
                  {"verbose,v", "", "say what was mounted"},
                  {"namespace,N", "PID|FILE", "mount in that mount namespace"},
                  {"no-mtab,n", "", "accepted from mount(8), and ignored"},
                  {"types,t", "TYPE", "accepted from mount(8), and ignored"},
                  {"identify", "", "print the label and UUID of DEVICE, for udev"}},
      .run = tracklfs::mount::run_mount,
      .details = tracklfs::mount::kMountDetails};
  return tracklfs::cli::run_command(command, argc, argv, tracklfs::mount::kMountExitCodes);
}
