#include "crash_simulator/workload.hpp"

#include <algorithm>

#include "maintenance/align.hpp"
#include "maintenance/defragment.hpp"
#include "maintenance/trim.hpp"

namespace tracklfs::test {
namespace {

constexpr uint64_t kMaxWriteBlocks = 80;
constexpr uint64_t kBlocksKeptFree = 2 * kMaxWriteBlocks + 64;
constexpr size_t kMaxNames = 120;
constexpr size_t kMaxOpenFiles = 4;

CleanerOptions draw_cleaner_options(Random& random) {
  return {.policy = random.chance(0.7) ? "cost-benefit" : "greedy",
          .heads = static_cast<unsigned>(random.between(1, kMaxDataHeads)),
          .fast_band = random.chance(0.5)};
}

}  // namespace

Workload::Workload(Volume& volume, Oracle& oracle, Random& random, CrashTally& tally,
                   TrackMap tracks)
    : volume_(volume),
      oracle_(oracle),
      random_(random),
      tally_(tally),
      tracks_(std::move(tracks)),
      housekeeper_(volume, draw_cleaner_options(random)) {
  for (const auto& [path, id] : model().names()) {
    if (path.empty()) {
      inodes_[id] = kRootInode;
    } else {
      const EntryName entry = entry_of(path);
      inodes_[id] = volume.names().lookup(entry.directory, entry.name).value().inode;
      volume.inodes().forget(inodes_[id], 1);
    }
  }
}

void Workload::step() {
  static constexpr auto kActions = std::to_array<Action>({
      {"create", 50, true, &Workload::create},
      {"create many", 3, true, &Workload::create_many},
      {"create unnamed", 10, true, &Workload::create_unnamed},
      {"replace", 25, true, &Workload::replace_file},
      {"link", 20, true, &Workload::link},
      {"unlink", 40, false, &Workload::unlink},
      {"close", 10, false, &Workload::close_file},
      {"rename", 50, false, &Workload::rename},
      {"write", 150, true, &Workload::write},
      {"overwrite", 200, true, &Workload::overwrite},
      {"truncate", 25, false, &Workload::truncate},
      {"fallocate", 25, true, &Workload::allocate},
      {"punch", 20, false, &Workload::punch},
      {"set attributes", 40, true, &Workload::change_attributes},
      {"fsync", 120, false, &Workload::sync_file},
      {"sync", 15, false, &Workload::sync_all},
      {"read", 10, false, &Workload::read_repeatedly},
      {"keep house", 120, false, &Workload::keep_house},
      {"wait", 10, false, &Workload::wait_for_commit},
      {"checkpoint", 6, false, &Workload::checkpoint},
      {"stage of a checkpoint", 10, false, &Workload::advance_checkpoint},
      {"run out of space", 4, false, &Workload::run_out_of_space},
      {"clean", 5, false, &Workload::clean},
      {"defragment", 3, false, &Workload::defragment},
      {"align", 3, false, &Workload::align},
      {"trim", 3, false, &Workload::trim},
      {"remount", 2, false, &Workload::remount},
  });
  if (volume_.checkpoint_is_under_way() && random_.chance(0.2)) {
    doing_ = "stage of a checkpoint";
    advance_checkpoint();
    return;
  }
  unsigned total = 0;
  for (const Action& action : kActions) {
    total += action.weight;
  }
  const Action* action = kActions.data();
  for (uint64_t draw = random_.below(total); draw >= action->weight; ++action) {
    draw -= action->weight;
  }
  const bool crowded = volume_.space().available_blocks < kBlocksKeptFree ||
                       (model().names().size() > kMaxNames && random_.chance(0.5));
  if (action->takes_space && crowded) {
    doing_ = "make space";
    open_files_.empty() || random_.chance(0.7) ? unlink() : close_file();
  } else {
    run(*action);
  }
}

void Workload::run(const Action& action) {
  doing_ = action.name;
  try {
    (this->*action.run)();
  } catch (const OutOfSpace&) {
    return;
  }
}

void Workload::attempt(Effect effect, const std::function<void()>& operation) {
  try {
    operation();
  } catch (const Error& error) {
    if (volume_.health().failed()) {
      throw;
    }
    oracle_.retract();
    if (error.code() != ENOSPC || effect == Effect::kFrees ||
        volume_.space().available_blocks > kMaxWriteBlocks) {
      throw;
    }
    tally_.note("refused operation");
    throw OutOfSpace{};
  }
}

void Workload::tell_of_zeroing(Id file, uint64_t offset, uint64_t end) {
  ModelContents& contents = oracle_.next().edit(file).contents;
  if (offset < end &&
      (contents.splits_unsynced_block(offset) || contents.splits_unsynced_block(end))) {
    tally_.note(fmt::format("{} in an unsynced block", doing_));
  }
  contents.zero(offset, end);
}

template <typename Filter>
std::optional<std::string> Workload::pick_path(const Filter& wanted) {
  std::vector<const std::string*> paths;
  for (const auto& [path, id] : model().names()) {
    if (wanted(path, model().node(id))) {
      paths.push_back(&path);
    }
  }
  return paths.empty() ? std::nullopt : std::optional(*paths[random_.below(paths.size())]);
}

// Open files are favoured, so that several kinds of change meet in one file.
std::optional<Model::Id> Workload::pick_file() {
  if (!open_files_.empty() && random_.chance(0.5)) {
    return open_files_[random_.below(open_files_.size())];
  }
  const auto path = pick_path([](auto&, const ModelNode& node) { return S_ISREG(node.mode); });
  if (!path) {
    return std::nullopt;
  }
  const Id file = model().names().at(*path);
  if (random_.chance(0.2)) {
    hold(file);
  }
  return file;
}

// Long names make directories split early.
std::string Workload::fresh_path() {
  const std::string directory =
      *pick_path([](auto&, const ModelNode& node) { return S_ISDIR(node.mode); });
  return fmt::format("{}/{:x}{}", directory, random_.next(),
                     std::string(random_.chance(0.3) ? random_.below(230) : 0, '_'));
}

EntryName Workload::entry_of(const std::string& path) const {
  const size_t slash = path.rfind('/');
  return {inodes_.at(model().names().at(path.substr(0, slash))), path.substr(slash + 1)};
}

uint64_t Workload::pick_offset(Id file) {
  const ModelContents& contents = model().node(file).contents;
  const uint64_t draw = random_.below(100);
  if (draw < 3) {
    return random_.below(uint64_t{1} << random_.between(20, 42));
  }
  if (draw < 35 || contents.blocks().empty()) {
    return contents.size();
  }
  const auto slot = static_cast<ptrdiff_t>(random_.below(contents.blocks().size()));
  return byte_offset(std::next(contents.blocks().begin(), slot)->first) +
         (random_.chance(0.5) ? 0 : random_.below(kBlockBytes));
}

uint64_t Workload::pick_length() {
  static constexpr std::array<uint64_t, 5> kMax{100, kBlockBytes, 3 * kBlockBytes, 12 * kBlockBytes,
                                                kMaxWriteBlocks * kBlockBytes};
  const uint64_t length = random_.between(1, kMax[random_.below(kMax.size())]);
  return random_.chance(0.3) ? round_up(length, kBlockBytes) : length;
}

std::string Workload::random_text(uint64_t length) {
  std::string text(length, '\0');
  random_.fill(std::as_writable_bytes(std::span(text)));
  return text;
}

// An empty path makes a file with no name.
Model::Id Workload::create_at(const std::string& path, uint32_t type) {
  NewInode inode{.mode = type | 0644, .uid = static_cast<uint32_t>(random_.below(1000))};
  ModelNode node{inode.mode, inode.uid};
  if (type == S_IFLNK) {
    node.symlink_target.assign(random_.between(1, 300), 's');
    inode.symlink_target = node.symlink_target;
  }
  if (random_.chance(0.1)) {
    inode.xattrs = {{"user.born", node.xattrs["user.born"] = random_text(20)}};
  }
  Model& next = oracle_.next();
  const Id id = next.add(std::move(node));
  if (path.empty()) {
    attempt(Effect::kMayTakeSpace,
            [&] { inodes_[id] = volume_.names().create_unnamed(kRootInode, inode).inode; });
  } else {
    next.link(path, id);
    const EntryName entry = entry_of(path);
    attempt(Effect::kMayTakeSpace, [&] {
      inodes_[id] = volume_.names().create(entry.directory, entry.name, inode).inode;
    });
  }
  if (type == S_IFREG && (path.empty() || random_.chance(0.3))) {
    hold(id);
  }
  volume_.inodes().forget(inodes_[id], 1);
  return id;
}

void Workload::hold(Id file) {
  volume_.inodes().hold(inodes_.at(file));
  open_files_.push_back(file);
  if (open_files_.size() > kMaxOpenFiles) {
    close_file();
  }
}

void Workload::close_file() {
  if (!open_files_.empty()) {
    volume_.inodes().forget(inodes_.at(open_files_.front()), 1);
    open_files_.erase(open_files_.begin());
  }
}

void Workload::write(Id file, uint64_t offset, uint64_t length) {
  const std::string data = random_text(length);
  const Model before = model();
  oracle_.latest().edit(file).contents.write(offset, text_bytes(data));
  size_t done = 0;
  try {
    done = volume_.files().write(inodes_.at(file), offset, text_bytes(data));
  } catch (const Error& error) {
    if (volume_.health().failed()) {
      throw;
    }
    if (error.code() != ENOSPC) {
      oracle_.latest() = before;
      throw;
    }
  }
  if (done == length || volume_.health().failed()) {
    return;
  }

  // Only a first block can hold data and yet have no space of its own.
  const auto& blocks = before.node(file).contents.blocks();
  const auto refused = blocks.find(block_at(offset + done));
  if (volume_.space().available_blocks * kBlockBytes > length - done ||
      (refused != blocks.end() && refused->first.value > 0 &&
       refused->second.back()->digest != 0)) {
    fail(ENOSPC, "a write was refused though it had its space");
  }
  oracle_.latest() = before;
  if (done > 0) {
    oracle_.latest().edit(file).contents.write(offset, text_bytes(data).first(done));
  }
  tally_.note(done > 0 ? "short write" : "refused write");
  throw OutOfSpace{};
}

void Workload::sync(Id file) {
  volume_.syncer().sync_file(inodes_.at(file));
  oracle_.acknowledge_file(file);
}

void Workload::sync_all() {
  volume_.syncer().sync_all();
  oracle_.acknowledge_all();
}

void Workload::fill(uint64_t spare_blocks) {
  doing_ = "fill";
  while (volume_.space().available_blocks > spare_blocks + kMaxWriteBlocks) {
    write(create_at(fresh_path(), S_IFREG), 0, random_.between(8, kMaxWriteBlocks) * kBlockBytes);
  }
}

void Workload::create() {
  static constexpr std::array<uint32_t, 8> kTypes{S_IFREG, S_IFREG, S_IFREG, S_IFREG,
                                                  S_IFREG, S_IFDIR, S_IFLNK, S_IFIFO};
  const uint32_t type = kTypes[random_.below(kTypes.size())];
  const Id id = create_at(fresh_path(), type);
  if (type == S_IFREG && random_.chance(0.7)) {
    write(id, 0, pick_length());
  }
}

void Workload::create_many() {
  const std::string stem = fresh_path();
  for (unsigned count = 0; count < 20; ++count) {
    std::string path = fmt::format("{}.{}.", stem, count);
    path.resize(path.rfind('/') + kMaxNameBytes, '_');
    write(create_at(path, S_IFREG), 0, 50);
  }
}

void Workload::create_unnamed() {
  write(create_at("", S_IFREG), 0, pick_length());
}

void Workload::replace_file() {
  if (const auto old = pick_path([](auto&, const ModelNode& node) { return S_ISREG(node.mode); })) {
    const std::string fresh = fresh_path();
    write(create_at(fresh, S_IFREG), 0, pick_length());
    rename(fresh, *old, RenameMode::kReplace);
  }
}

void Workload::link() {
  if (const std::optional<Id> file = pick_file()) {
    const std::string path = fresh_path();
    oracle_.next().link(path, *file);
    const EntryName entry = entry_of(path);
    attempt(Effect::kMayTakeSpace,
            [&] { volume_.names().link(inodes_.at(*file), entry.directory, entry.name); });
    volume_.inodes().forget(inodes_.at(*file), 1);
  }
}

void Workload::unlink() {
  const auto path = pick_path([this](const std::string& candidate, auto&) {
    return !candidate.empty() && !model().has_children(candidate);
  });
  if (path) {
    const bool is_directory = model().is_directory(*path);
    const EntryName entry = entry_of(*path);
    oracle_.next().unlink(*path);
    attempt(Effect::kFrees, [&] {
      is_directory ? volume_.names().remove_directory(entry.directory, entry.name)
                   : volume_.names().unlink(entry.directory, entry.name);
    });
  }
}

void Workload::rename(const std::string& from, const std::string& to, RenameMode mode) {
  const EntryName source = entry_of(from);
  const EntryName target = entry_of(to);
  const bool replaces = model().names().contains(to);
  Model& next = oracle_.next();
  // A rename over a file takes the data with it.
  if (replaces) {
    next.edit(next.names().at(from)).contents.make_durable();
  }
  if (mode == RenameMode::kExchange) {
    next.edit(next.names().at(to)).contents.make_durable();
  }
  next.rename(from, to, mode == RenameMode::kExchange);
  attempt(Effect::kMayTakeSpace, [&] {
    volume_.names().rename(source.directory, source.name, target.directory, target.name, mode);
  });
}

void Workload::rename() {
  const auto named = [](const std::string& path, auto&) { return !path.empty(); };
  const std::optional<std::string> from = pick_path(named);
  if (!from) {
    return;
  }
  const auto mode = static_cast<RenameMode>(random_.below(3));
  const bool replaces =
      mode == RenameMode::kExchange || (mode == RenameMode::kReplace && random_.chance(0.5));
  const std::string to = replaces ? *pick_path(named) : fresh_path();
  const auto& names = model().names();
  const bool possible =
      !to.starts_with(*from + "/") && !from->starts_with(to + "/") &&
      (!replaces ||
       (names.at(*from) != names.at(to) &&
        (mode == RenameMode::kExchange ||
         (model().is_directory(*from) == model().is_directory(to) && !model().has_children(to)))));
  if (possible) {
    rename(*from, to, mode);
  }
}

void Workload::write() {
  if (const std::optional<Id> file = pick_file()) {
    const uint64_t offset = pick_offset(*file);
    write(*file, offset, pick_length());
    if (random_.chance(0.3)) {
      sync(*file);
    }
  }
}

// Scattered blocks leave segments part empty, which makes work for the cleaner.
void Workload::overwrite() {
  for (uint64_t count = random_.between(1, 6); count > 0; --count) {
    if (const std::optional<Id> file = pick_file()) {
      const uint64_t offset = round_down(pick_offset(*file), kBlockBytes);
      write(*file, offset, random_.between(1, 4) * kBlockBytes);
    }
  }
}

void Workload::truncate() {
  if (const std::optional<Id> file = pick_file()) {
    const uint64_t size = random_.chance(0.15) ? random_.below(2) * 90 : pick_offset(*file);
    tell_of_zeroing(*file, size, UINT64_MAX);
    oracle_.latest().edit(*file).contents.resize(size);
    attempt(Effect::kFrees, [&] { volume_.inodes().change(inodes_.at(*file), {.size = size}); });
  }
}

void Workload::allocate() {
  const std::optional<Id> file = pick_file();
  if (!file) {
    return;
  }
  const uint64_t offset = pick_offset(*file);
  // A longer one would be several operations.
  const uint64_t length =
      std::min(pick_length(), round_up(offset + 1, kMaxReservationBytes) - offset);
  const bool zero = random_.chance(0.5);
  const bool keep_size = random_.chance(0.5);
  tell_of_zeroing(*file, offset, zero ? offset + length : offset);
  oracle_.latest().edit(*file).contents.extend(keep_size ? 0 : offset + length);
  attempt(Effect::kMayTakeSpace, [&] {
    zero ? volume_.files().zero_range(inodes_.at(*file), offset, length, keep_size)
         : volume_.files().reserve(inodes_.at(*file), offset, length, keep_size);
  });
}

void Workload::punch() {
  if (const std::optional<Id> file = pick_file()) {
    const uint64_t offset = pick_offset(*file);
    const uint64_t length = random_.chance(0.1) ? 3 * kMiB : pick_length();
    tell_of_zeroing(*file, offset, offset + length);
    attempt(Effect::kFrees, [&] { volume_.files().punch_hole(inodes_.at(*file), offset, length); });
  }
}

void Workload::change_attributes() {
  const Id id = model().names().at(*pick_path([](auto&, auto&) { return true; }));
  ModelNode& node = oracle_.next().edit(id);
  InodeChange change;
  if (random_.chance(0.5)) {
    change.permissions = random_.below(01000);
    change.uid = node.uid = static_cast<uint32_t>(random_.below(1000));
    node.mode = (node.mode & S_IFMT) | *change.permissions;
  }
  const std::string name = fmt::format("user.{}", random_.below(3));
  if (random_.chance(0.5)) {
    node.xattrs[name] = random_text(random_.below(random_.chance(0.2) ? 9000 : 100));
    change.xattrs = {{name, node.xattrs[name]}};
  } else if (node.xattrs.erase(name) > 0) {
    change.xattrs = {{name}};
  }
  attempt(Effect::kMayTakeSpace, [&] { volume_.inodes().change(inodes_.at(id), change); });
}

void Workload::sync_file() {
  if (const std::optional<Id> file = pick_file()) {
    sync(*file);
  }
}

// This is what the fast band responds to.
void Workload::read_repeatedly() {
  Block block;
  for (unsigned files = 0; files < 4; ++files) {
    const std::optional<Id> file = pick_file();
    for (unsigned count = 0; file && count < 8; ++count) {
      volume_.files().read(inodes_.at(*file), pick_offset(*file), block);
    }
  }
}

void Workload::keep_house() {
  volume_.clock().sleep_for(std::chrono::milliseconds(random_.below(200)));
  housekeeper_.step();
}

void Workload::wait_for_commit() {
  Parts& parts = parts_for_testing(volume_);
  const TimePoint deadline = parts.clock.now() + parts.options.commit_interval;
  housekeeper_.rest(deadline);
  if (!parts.health.failed()) {
    oracle_.acknowledge_all();
  }
}

void Workload::checkpoint() {
  volume_.checkpoint(CheckpointReason::kRequest);
  oracle_.acknowledge_all();
}

// Other operations come between the stages, as they do with threads.
void Workload::advance_checkpoint() {
  volume_.advance_checkpoint();
}

// A file without a name holds the space meanwhile, so a crash gives it back.
void Workload::run_out_of_space() {
  static constexpr auto kAttempts = std::to_array<Action>({
      {"write", 0, true, &Workload::write},
      {"overwrite", 0, true, &Workload::overwrite},
      {"create", 0, true, &Workload::create},
      {"fallocate", 0, true, &Workload::allocate},
      {"set attributes", 0, true, &Workload::change_attributes},
      {"fsync", 0, false, &Workload::sync_file},
  });
  const Id ballast = create_at("", S_IFREG);
  const uint64_t available = volume_.space().available_blocks;
  if (available > 0) {
    volume_.files().reserve(inodes_.at(ballast), 0, available * kBlockBytes, true);
  }
  for (unsigned count = 0; count < 10; ++count) {
    run(kAttempts[random_.chance(0.5) ? 0 : random_.below(kAttempts.size())]);
  }
  while (!open_files_.empty()) {
    close_file();
  }
}

void Workload::clean() {
  housekeeper_.cleaner().clean(random_.fraction() * 0.8, {});
}

void Workload::defragment() {
  if (const std::optional<Id> file = pick_file()) {
    tracklfs::maintenance::defragment(volume_, housekeeper_.cleaner(), inodes_.at(*file));
  }
}

void Workload::align() {
  if (!tracks_.empty()) {
    align_segments(volume_, housekeeper_.cleaner(), {.tracks = tracks_});
  }
}

void Workload::trim() {
  try {
    trim_free_segments(volume_, housekeeper_.cleaner(), volume_.shape().segment_area, 0);
  } catch (const Error& error) {
    if (error.code() != EOPNOTSUPP) {
      throw;
    }
  }
}

void Workload::remount() {
  volume_.set_read_only(true);
  oracle_.acknowledge_all();
  volume_.set_read_only(false);
}

}  // namespace tracklfs::test
