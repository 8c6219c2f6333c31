// Calibrates a journal inside a scratch file, to show what skipping would gain on that drive.
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include <cmath>
#include <filesystem>

#include "base/aligned_buffer.hpp"
#include "base/file_descriptor.hpp"
#include "base/log.hpp"
#include "base/quantity.hpp"
#include "base/random.hpp"
#include "cli/interrupt.hpp"
#include "device/file_device.hpp"
#include "device/write_cache.hpp"
#include "journal/verdict.hpp"
#include "lfsdisk/commands.hpp"

namespace tracklfs::lfsdisk {
namespace {

constexpr uint64_t kTrialFileBytes = 16 * kMiB;

// Asks a copy-on-write file system to overwrite in place. Only an empty file can be told so.
void ask_for_writes_in_place(const FileDescriptor& file) {
  int flags = 0;
  if (ioctl(file.get(), FS_IOC_GETFLAGS, &flags) == 0) {
    flags |= FS_NOCOW_FL;
    ioctl(file.get(), FS_IOC_SETFLAGS, &flags);
  }
}

// The file has no name by the time that it is written, so nothing is left however this ends.
std::unique_ptr<device::BlockDevice> open_trial_file(const std::string& folder) {
  const std::string path = fmt::format("{}/.lfsdisk-try-{:016x}", folder, entropy());
  const FileDescriptor file = FileDescriptor::try_open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
  if (!file) {
    const int error = errno;
    fail(error, "{}: cannot make a scratch file here: {}; name a directory that you can write to",
         folder, error_text(error));
  }
  const std::unique_ptr<const char, int (*)(const char*)> name(path.c_str(), unlink);
  ask_for_writes_in_place(file);
  if (fcntl(file.get(), F_SETFL, O_DIRECT) != 0) {
    fail(EINVAL, "{}: its file system has no direct I/O; try another on the same drive", folder);
  }
  // Allocating it whole keeps it in one piece, where the file system can do that.
  if (fallocate(file.get(), 0, 0, kTrialFileBytes) != 0 &&
      (errno != EOPNOTSUPP || ftruncate(file.get(), kTrialFileBytes) != 0)) {
    fail_errno("{}: cannot make a scratch file of {}", folder, format_size(kTrialFileBytes));
  }
  return device::open_file_device(path, {.lock = false});
}

// Only a block that was written before can be written without a change to the host's metadata.
void write_every_block(device::BlockDevice& file) {
  AlignedBuffer piece(kMiB);
  Random(entropy()).fill(piece.bytes());
  for (uint64_t offset = 0; offset < kTrialFileBytes; offset += piece.size()) {
    cli::fail_if_interrupted();
    file.write(sector_at(offset), piece.bytes());
  }
  file.flush();
}

// Whether an overwrite may go to another place on the drive, or to no drive of this machine.
bool hides_the_drive(const std::string& folder) {
  static constexpr std::array<uint32_t, 9> kMagics{
      0x2fc12fc1,  // ZFS
      0xca451a4e,  // bcachefs
      0xf2f52010,  // F2FS
      0x3434,      // NILFS2
      0x65735546,  // FUSE
      0x6969,      // NFS
      0xfe534d42,  // SMB
      0x01021994,  // tmpfs
      0x858458f6,  // ramfs
  };
  struct statfs status{};
  return statfs(folder.c_str(), &status) == 0 &&
         std::ranges::count(kMagics, static_cast<uint32_t>(status.f_type)) > 0;
}

struct CacheTrial {
  std::optional<device::CacheSettings> cache;
  journal::Calibration calibration;
};

CacheTrial run_cache_trial(device::BlockDevice& file, const device::WriteCache& cache,
                           bool is_hidden) {
  CacheTrial trial{
      cache.cache_settings(),
      journal::format_journal(file, system_clock(), {file.info().whole(), kBlockBytes})};
  cli::fail_if_interrupted();
  if (is_hidden && !trial.calibration.skipping_pays) {
    trial.calibration.verdict = journal::Verdict::kCannotJudge;
  }
  return trial;
}

void print_cache_trials_json(const std::vector<CacheTrial>& trials) {
  using Json = nlohmann::ordered_json;
  Json list = Json::array();
  for (const auto& [cache, calibration] : trials) {
    const double revolution = to_seconds(calibration.revolution);
    list.push_back({
        {"write_cache", cache ? Json(cache->write_cache) : Json()},
        {"fua", cache ? Json(cache->fua) : Json()},
        {"verdict", journal::verdict_key(calibration.verdict)},
        {"noisy", calibration.noisy},
        {"rpm", revolution > 0 ? Json(std::lround(60 / revolution)) : Json()},
        {"sequential_commit_ms", to_milliseconds(calibration.sequential_commit)},
        {"skipped_commit_ms",
         calibration.skipping_pays ? Json(to_milliseconds(calibration.skipped_commit)) : Json()},
    });
  }
  fmt::print("{}\n", Json{{"trials", list}}.dump());
}

void print_cache_trials(const std::vector<CacheTrial>& trials) {
  for (const CacheTrial& trial : trials) {
    if (trial.cache) {
      fmt::print("{}Drive         {}\n", &trial == &trials.front() ? "" : "\n",
                 device::describe(*trial.cache));
    }
    fmt::print("{}", journal::describe(trial.calibration));
  }
}

int try_skipping(const cli::Arguments& arguments) {
  const std::string& folder = arguments.operand(0);
  if (std::error_code unreachable; !std::filesystem::is_directory(folder, unreachable)) {
    fail(ENOTDIR, "{}: not a directory; name one on a mounted file system of the drive", folder);
  }
  cli::catch_interrupts();
  const std::unique_ptr<device::BlockDevice> file = open_trial_file(folder);
  write_every_block(*file);
  const std::shared_ptr<device::WriteCache> cache = device::write_cache_under(folder);
  const bool is_hidden = hides_the_drive(folder);
  std::vector<CacheTrial> trials;
  // First, so that a drive that cannot be switched is refused at once.
  if (arguments.has("both-caches")) {
    const bool is_on = cache->cache_settings().value_or(device::CacheSettings{}).write_cache;
    const device::ScopedWriteCache switched(*cache, !is_on);
    trials.push_back(run_cache_trial(*file, *cache, is_hidden));
  }
  trials.insert(trials.begin(), run_cache_trial(*file, *cache, is_hidden));
  arguments.has("json") ? print_cache_trials_json(trials) : print_cache_trials(trials);
  if (is_hidden && !trials.front().calibration.skipping_pays) {
    log(Severity::kWarning,
        "{}: its file system may not write in place, so this says little of the drive; "
        "try ext4, XFS or btrfs",
        folder);
  }
  return 0;
}

}  // namespace

cli::Command try_command() {
  return {
      .name = "try",
      .purpose = "Show what skipping would gain on the drive under DIR; it erases nothing",
      .operands = {"DIR"},
      .options = {{"both-caches", "", "also measure with the drive's write cache switched over"},
                  {"json", "", "print the result as JSON"}},
      .run = try_skipping,
      .details = fmt::format(
          "It times durable writes to a scratch file of {} for a few seconds, and removes it.\n"
          "Run it while nothing else uses the drive.",
          format_size(kTrialFileBytes)),
  };
}

}  // namespace tracklfs::lfsdisk
