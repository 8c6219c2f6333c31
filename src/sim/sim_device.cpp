#include "sim/sim_device.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "base/quantity.hpp"
#include "sim/controller.hpp"

namespace tracklfs::sim {
namespace {

device::DeviceInfo emulated_info(const DriveModel& model, const device::DeviceInfo& backing,
                                 std::string name) {
  if (backing.logical_sector_bytes > model.physical_sector_bytes) {
    fail(EINVAL, "{}: its sectors are larger than those of {}; use an image file", backing.name,
         model.name);
  }
  device::DeviceInfo info;
  info.name = name.empty() ? fmt::format("sim:{}:{}", model.name, backing.name) : std::move(name);
  info.size_bytes = round_down(backing.size_bytes, model.physical_sector_bytes);
  info.logical_sector_bytes = std::max(model.logical_sector_bytes, backing.logical_sector_bytes);
  info.physical_sector_bytes = model.physical_sector_bytes;
  info.write_granule_bytes = model.physical_sector_bytes;
  info.read_only = backing.read_only;
  info.misaligned = backing.misaligned;
  info.host_managed = backing.host_managed;
  info.max_scattered_bytes = model.max_command_bytes;
  info.idles_between_threads = model.thread_idle > Duration{} && model.reports_thread_idle;
  info.emulated = true;
  info.drive_identity =
      fmt::format("emulated {} seed {}{}", std::filesystem::path(model.name).filename().string(),
                  model.seed, model.scaled ? fmt::format(" scaled to {}", info.size_bytes) : "");
  return info;
}

void count_command(DriveCounters& counters, const DriveCommand& command) {
  if (command.kind == device::IoRequest::Kind::kRead) {
    ++counters.reads;
    counters.read_bytes += command.extent.bytes();
  } else if (command.kind == device::IoRequest::Kind::kWrite) {
    ++counters.writes;
    counters.written_bytes += command.extent.bytes();
  } else {
    ++counters.flushes;
  }
}

void split_command(DriveCommand& command, uint64_t max_sectors) {
  if (max_sectors == 0 || command.extent.sectors <= max_sectors || command.choices) {
    return;
  }
  for (Sector start = command.extent.start; start < command.extent.end(); start += max_sectors) {
    const Extent part{start, std::min(max_sectors, command.extent.end() - start)};
    command.parts.push_back({command.kind, part, command.durable, std::nullopt, command.arrived});
  }
}

bool is_decided(DriveCommand& command) {
  const auto has_completion = [](const DriveCommand& part) { return part.completion.has_value(); };
  if (!command.parts.empty() && std::ranges::all_of(command.parts, has_completion)) {
    command.completion =
        std::ranges::max_element(command.parts, {}, &DriveCommand::completion)->completion;
  }
  return has_completion(command);
}

}  // namespace

SimDevice::SimDevice(const DriveModel& model, device::BlockDevice& backing, Clock& clock,
                     std::string name)
    : backing_(backing),
      clock_(clock),
      info_(emulated_info(model, backing.info(), std::move(name))),
      translates_(model.translates && model.rotates()),
      jitter_(model.jitter),
      max_command_sectors_(round_up(model.max_command_bytes, kBlockBytes) / kSectorBytes),
      thread_idle_(model.thread_idle),
      has_write_cache_(model.rotates() && model.write_cache_bytes > 0),
      has_fua_(model.fua),
      controller_(model.rotates() ? make_disk_controller(model, info_.whole().sectors)
                                  : make_flash_controller(model)),
      random_(model.seed) {
  const Layout* layout = controller_->layout();
  if (layout != nullptr && layout->sectors() < info_.whole().sectors) {
    fail(EFBIG, "{}: the image has {}, but {} holds only {}; use a smaller image or another model",
         info_.name, format_size(info_.size_bytes), model.name,
         format_size(layout->sectors() * kSectorBytes));
  }
}

SimDevice::SimDevice(const DriveModel& model, std::unique_ptr<device::BlockDevice> backing,
                     Clock& clock, std::string name)
    : SimDevice(model, *backing, clock, std::move(name)) {
  owned_backing_ = std::move(backing);
}

SimDevice::~SimDevice() = default;

bool SimDevice::is_valid(Extent extent) const {
  return extent.start <= info_.whole().end() && info_.whole().contains(extent) &&
         byte_offset(extent.start) % info_.logical_sector_bytes == 0;
}

// Null for a request that the drive refuses.
std::unique_ptr<DriveCommand> SimDevice::command_for(const device::IoRequest& request) const {
  if (request.kind != device::IoRequest::Kind::kFlush &&
      (!is_valid(request.extent()) || request.data.size() % info_.logical_sector_bytes != 0)) {
    return nullptr;
  }
  return std::make_unique<DriveCommand>(
      DriveCommand{request.kind, request.extent(), request.durable});
}

void SimDevice::await_host(std::thread::id issuer) {
  if (thread_idle_ == Duration{}) {
    return;
  }
  std::unique_lock lock(mutex_);
  if (std::exchange(last_issuer_, issuer) != issuer) {
    const TimePoint until = kept_until_;
    lock.unlock();
    clock_.sleep_until(until);
  }
}

void SimDevice::accept(const device::IoRequest& request, std::unique_ptr<DriveCommand> command) {
  const std::lock_guard lock(mutex_);
  if (command) {
    command->arrived = clock_.now();
    split_command(*command, max_command_sectors_);
    for (DriveCommand& part :
         command->parts.empty() ? std::span(command.get(), 1) : std::span(command->parts)) {
      count_command(controller_->counters(), part);
      if (part.kind != device::IoRequest::Kind::kFlush && part.extent.sectors == 0) {
        part.completion = part.arrived;
      } else {
        controller_->accept(part);
      }
    }
  }
  in_flight_[&request] = std::move(command);
  decided_.notify_all();
}

void SimDevice::submit(device::IoRequest& request) {
  std::unique_ptr<DriveCommand> command = command_for(request);
  const bool accepted = command != nullptr;
  await_host({});
  accept(request, std::move(command));
  if (accepted) {
    backing_.submit(request);
  }
}

std::unique_ptr<DriveCommand> SimDevice::await_decision(const device::IoRequest& request) {
  std::unique_lock lock(mutex_);
  DriveCommand* command = in_flight_.at(&request).get();
  while (command != nullptr && !is_decided(*command)) {
    if (has_timekeeper_) {
      decided_.wait(lock);
      continue;
    }
    const TimePoint next = controller_->advance(clock_.now());
    decided_.notify_all();
    if (!is_decided(*command)) {
      invariant(next != TimePoint::max(), "the drive has work while a command is undecided");
      has_timekeeper_ = true;
      lock.unlock();
      clock_.sleep_until(next);
      lock.lock();
      has_timekeeper_ = false;
      decided_.notify_all();
    }
  }
  std::unique_ptr<DriveCommand> decided = std::move(in_flight_.extract(&request).mapped());
  if (decided && jitter_ > Duration{}) {
    *decided->completion += from_seconds(-std::log(1 - random_.fraction()) * to_seconds(jitter_));
  }
  if (decided) {
    kept_until_ = std::max(kept_until_, *decided->completion + thread_idle_);
  }
  return decided;
}

// Someone who was waiting learns of the completion when they wake, as on a real drive.
void SimDevice::complete(device::IoRequest& request, const DriveCommand& command,
                         TimePoint waiting_since) {
  clock_.sleep_until(*command.completion);
  request.submitted = command.arrived;
  request.completed = waiting_since < *command.completion ? clock_.now() : *command.completion;
}

void SimDevice::wait(device::IoRequest& request) {
  const TimePoint since = clock_.now();
  const std::unique_ptr<DriveCommand> command = await_decision(request);
  if (!command) {
    request.error = EINVAL;
    request.submitted = request.completed = since;
    return;
  }
  if (command->found_no_place) {
    request.error = ENOSPC;
  } else if (command->choices) {
    request.start = command->extent.start;
    backing_.execute(request);
  } else {
    backing_.wait(request);
  }
  complete(request, *command, since);
}

void SimDevice::execute(device::IoRequest& request) {
  const TimePoint since = clock_.now();
  std::unique_ptr<DriveCommand> command = command_for(request);
  if (!command || info_.idles_between_threads) {
    device::BlockDevice::execute(request);
    return;
  }
  await_host(std::this_thread::get_id());
  accept(request, std::move(command));
  backing_.execute(request);
  complete(request, *await_decision(request), since);
}

void SimDevice::allow_writing() {
  backing_.allow_writing();
  info_.read_only = false;
}

bool SimDevice::discard(Extent extent) {
  return controller_->layout() == nullptr && backing_.discard(extent);
}

std::optional<Extent> SimDevice::track_at(Sector sector) {
  if (!translates_ || !info_.whole().contains(sector)) {
    return std::nullopt;
  }
  const Extent track = controller_->layout()->track_at(sector).extent;
  return Extent{track.start, std::min(track.end(), info_.whole().end()) - track.start};
}

// As in Linux, FUA is of no use without a write cache.
std::optional<device::CacheSettings> SimDevice::cache_settings() const {
  return device::CacheSettings{caches_writes_, caches_writes_ && has_fua_};
}

void SimDevice::set_write_cache(bool on) {
  if (on && !has_write_cache_) {
    fail(ENOTSUP, "{}: has no write cache to switch on", info_.name);
  }
  const std::lock_guard lock(mutex_);
  controller_->set_write_cache(on);
  caches_writes_ = on;
}

bool SimDevice::submit_range_write(device::IoRequest& request, std::span<const Extent> ranges,
                                   uint64_t alignment_sectors) {
  if (controller_->range_placer() == nullptr) {
    return false;
  }
  const uint64_t unit = info_.logical_sector_bytes;
  const bool valid = request.kind == device::IoRequest::Kind::kWrite && !request.data.empty() &&
                     request.data.size() % unit == 0 && alignment_sectors > 0 &&
                     alignment_sectors * kSectorBytes % unit == 0 &&
                     std::ranges::all_of(ranges, [&](Extent range) { return is_valid(range); });
  const RangeChoices choices{{ranges.begin(), ranges.end()}, alignment_sectors};
  accept(request, valid ? std::make_unique<DriveCommand>(DriveCommand{
                              request.kind, request.extent(), request.durable, choices})
                        : nullptr);
  return true;
}

bool SimDevice::range_write(device::IoRequest& request, std::span<const Extent> ranges,
                            uint64_t alignment_sectors) {
  if (!submit_range_write(request, ranges, alignment_sectors)) {
    return false;
  }
  wait(request);
  if (request.error == 0) {
    const std::lock_guard lock(mutex_);
    controller_->range_placer()->release(request.extent());
  }
  return true;
}

void SimDevice::range_barrier() {
  const std::lock_guard lock(mutex_);
  if (RangePlacer* placer = controller_->range_placer()) {
    placer->release_all();
  }
}

DriveCounters SimDevice::counters() const {
  const std::lock_guard lock(mutex_);
  controller_->advance(clock_.now());
  return controller_->counters();
}

void SimDevice::reset_counters() {
  const std::lock_guard lock(mutex_);
  controller_->advance(clock_.now());
  controller_->counters() = {};
}

}  // namespace tracklfs::sim
