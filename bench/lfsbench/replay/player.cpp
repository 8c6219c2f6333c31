#include "lfsbench/replay/player.hpp"

#include <algorithm>

#include "cleaner/write_cost.hpp"
#include "lfs/volume.hpp"

namespace tracklfs::bench {
namespace {

using Names = std::span<const std::string>;

// For each path, the size that it must have had before the trace: that which its reads reach, if
// they go beyond what the trace itself has written.
std::vector<uint64_t> sizes_before(const Trace& trace) {
  using enum TraceStep::Action;
  std::vector<uint64_t> before(trace.paths.size());
  std::vector<uint64_t> written(trace.paths.size());
  for (const TraceStep& step : trace.steps) {
    const uint64_t end = step.offset + step.length;
    if (step.action == kRead && end > written[step.path]) {
      before[step.path] = std::max(before[step.path], end);
    } else if (step.action == kWrite) {
      written[step.path] = std::max(written[step.path], end);
    } else if (step.action != kRead && step.action != kSync && step.action != kTrim) {
      // From here on the trace decides what the file holds.
      written[step.path] = UINT64_MAX;
      written[step.action == kRename ? step.new_path : step.path] = UINT64_MAX;
    }
  }
  return before;
}

class TracePlayer {
 public:
  TracePlayer(const Trace& trace, papers::Testbed& testbed)
      : trace_(trace),
        testbed_(testbed),
        volume_(testbed.volume()),
        root_(testbed.create(lfs::kRootInode, "trace", S_IFDIR)),
        fill_file_(testbed.create(lfs::kRootInode, "fill", S_IFREG)) {}

  void prepare(double fill) {
    const std::vector<uint64_t> sizes = sizes_before(trace_);
    for (size_t path = 0; path < sizes.size(); ++path) {
      if (sizes[path] > 0) {
        testbed_.write(find_or_make(trace_.paths[path], S_IFREG), 0, sizes[path]);
      }
    }
    fill_ = fill;
    fill_bytes_ = testbed_.fill(fill_file_, fill);
  }

  // False if its file is not there.
  bool perform(const TraceStep& step) {
    using enum TraceStep::Action;
    const Names path = trace_.paths[step.path];
    switch (step.action) {
      case kWrite:
        write(find_or_make(path, S_IFREG), step.offset, step.length);
        return true;
      case kCreate:
        volume_.inodes().change(find_or_make(path, S_IFREG), {.size = 0});
        return true;
      case kTruncate:
        volume_.inodes().change(find_or_make(path, S_IFREG), {.size = step.offset});
        return true;
      case kMakeDirectory:
        find_or_make(path, S_IFDIR);
        return true;
      default:
        const std::optional<InodeNumber> file = find(path);
        if (file) {
          perform_on(*file, step);
        }
        return file.has_value();
    }
  }

 private:
  // The fill gives way as the trace's files grow, so that the volume stays as full as was asked.
  void write(InodeNumber file, uint64_t offset, uint64_t length) {
    static constexpr uint64_t kStepBytes = kMiB;
    for (uint64_t done = 0; done < length; done += kStepBytes) {
      testbed_.write(file, offset + done, std::min(length - done, kStepBytes));
      if (const int64_t excess = -testbed_.blocks_missing(fill_); excess > 0 && fill_bytes_ > 0) {
        fill_bytes_ -= std::min(excess * kBlockBytes, fill_bytes_);
        volume_.inodes().change(fill_file_, {.size = fill_bytes_});
      }
    }
  }

  void perform_on(InodeNumber file, const TraceStep& step) {
    using enum TraceStep::Action;
    const Names path = trace_.paths[step.path];
    if (step.action == kRead) {
      testbed_.read(file, step.offset, step.length);
    } else if (step.action == kSync) {
      volume_.syncer().sync_file(file);
    } else if (step.action == kTrim && step.length > 0) {
      volume_.files().punch_hole(file, step.offset, step.length);
    } else if (step.action == kDelete) {
      volume_.names().unlink(parent_of(path), path.back());
    } else if (step.action == kRemoveDirectory) {
      volume_.names().remove_directory(parent_of(path), path.back());
    } else if (step.action == kRename) {
      const Names to = trace_.paths[step.new_path];
      volume_.names().rename(parent_of(path), path.back(), parent_of(to), to.back());
    }
  }

  std::optional<InodeNumber> look_up(InodeNumber directory, const std::string& name) {
    const std::optional<lfs::Stat> found = volume_.names().lookup(directory, name);
    if (!found) {
      return std::nullopt;
    }
    volume_.inodes().forget(found->inode, 1);
    return found->inode;
  }

  std::optional<InodeNumber> find(Names path) {
    std::optional<InodeNumber> inode = root_;
    for (; inode && !path.empty(); path = path.subspan(1)) {
      inode = look_up(*inode, path.front());
    }
    return inode;
  }

  InodeNumber find_or_make(Names path, uint32_t type) {
    InodeNumber inode = root_;
    for (const std::string& name : path) {
      const std::optional<InodeNumber> found = look_up(inode, name);
      inode = found ? *found : testbed_.create(inode, name, &name == &path.back() ? type : S_IFDIR);
    }
    return inode;
  }

  InodeNumber parent_of(Names path) { return find_or_make(path.first(path.size() - 1), S_IFDIR); }

  const Trace& trace_;
  papers::Testbed& testbed_;
  lfs::Volume& volume_;
  InodeNumber root_;  // apart from the fill, so that no name of the trace can meet that
  InodeNumber fill_file_;
  double fill_ = 0;
  uint64_t fill_bytes_ = 0;
};

[[noreturn]] void fail_to_play(const std::string& where, const Error& error) {
  if (error.code() == ENOSPC) {
    fail(ENOSPC, "{}: the volume is full; give a larger --size or a smaller --fill", where);
  }
  fail(error.code(), "{}: {}", where, error.what());
}

}  // namespace

PlayResult play_trace(const Trace& trace, papers::Testbed& testbed, const PlayOptions& options) {
  static constexpr Duration kMaxRun = std::chrono::years(200);
  const Duration span = std::ranges::max(trace.steps, {}, &TraceStep::time).time;
  if (span > kMaxRun / options.passes) {
    fail(ERANGE, "{}: the run would last for centuries; times are in seconds", trace.name);
  }
  TracePlayer player(trace, testbed);
  try {
    player.prepare(options.fill);
  } catch (const Error& error) {
    fail_to_play(trace.name + ", before its first line", error);
  }

  const uint64_t total = trace.steps.size() * options.passes;
  const auto unmeasured = static_cast<uint64_t>(options.warm_up * static_cast<double>(total));
  PlayResult result{.operations = total - unmeasured};
  lfs::CostTotals cost_before = testbed.cost();
  TimePoint began = testbed.now();
  TimePoint pass_began;
  for (uint64_t done = 0; done < total; ++done) {
    if (done == unmeasured && done > 0) {
      cost_before = testbed.cost();
      began = testbed.now();
    }
    const TraceStep& step = trace.steps[done % trace.steps.size()];
    pass_began = &step == &trace.steps.front() ? testbed.now() : pass_began;
    try {
      testbed.idle_until(pass_began + step.time);
      result.skipped_operations += !player.perform(step) && done >= unmeasured ? 1 : 0;
      testbed.keep_up();
    } catch (const Error& error) {
      fail_to_play(fmt::format("{}, line {}", trace.name, step.line), error);
    }
    if (!carry_on(options.progress, done, total)) {
      fail(EINTR, "interrupted");
    }
  }
  result.cost = cleaner::cost_between(cost_before, testbed.cost());
  result.elapsed = testbed.now() - began;
  result.utilisation = testbed.utilisation();
  return result;
}

}  // namespace tracklfs::bench
