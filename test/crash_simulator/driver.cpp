#include "crash_simulator/driver.hpp"

#include "support/sample_data.hpp"

namespace tracklfs::test {
namespace {

constexpr size_t kMaxOpenFiles = 4;

CleanerOptions draw_cleaner_options(Random& random) {
  return {.policy = random.chance(0.7) ? "cost-benefit" : "greedy",
          .heads = static_cast<unsigned>(random.between(1, kMaxDataHeads)),
          .fast_band = random.chance(0.5)};
}

}  // namespace

Driver::Driver(Volume& its_volume, Oracle& its_oracle, Random& its_random, CrashTally& its_tally,
               TrackMap its_tracks)
    : volume(its_volume),
      oracle(its_oracle),
      random(its_random),
      tally(its_tally),
      tracks(std::move(its_tracks)),
      housekeeper(volume, draw_cleaner_options(random)) {
  look_up_inodes();
}

void Driver::look_up_inodes() {
  inodes_.clear();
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

void Driver::attempt(Effect effect, const std::function<void()>& operation) {
  try {
    operation();
  } catch (const Error& error) {
    if (volume.health().failed()) {
      throw;
    }
    oracle.retract();
    if (error.code() != ENOSPC || (effect == Effect::kFrees && oracle.snapshots().empty()) ||
        volume.space().available_blocks > kMaxWriteBlocks) {
      throw;
    }
    tally.note("refused operation");
    throw OutOfSpace{};
  }
}

std::optional<std::string> Driver::pick_path(const PathFilter& wanted) {
  std::vector<const std::string*> paths;
  for (const auto& [path, id] : model().names()) {
    if (wanted(path, model().node(id))) {
      paths.push_back(&path);
    }
  }
  return paths.empty() ? std::nullopt : std::optional(*paths[random.below(paths.size())]);
}

// Open files are favoured, so that several kinds of change meet in one file.
std::optional<Model::Id> Driver::pick_file() {
  if (!open_files_.empty() && random.chance(0.5)) {
    return open_files_[random.below(open_files_.size())];
  }
  const auto path = pick_path([](auto&, const ModelNode& node) { return S_ISREG(node.mode); });
  if (!path) {
    return std::nullopt;
  }
  const Id file = model().names().at(*path);
  if (random.chance(0.2)) {
    hold(file);
  }
  return file;
}

// Long names make directories split early.
std::string Driver::fresh_path() {
  const std::string directory =
      *pick_path([](auto&, const ModelNode& node) { return S_ISDIR(node.mode); });
  return fmt::format("{}/{:x}{}", directory, random.next(),
                     std::string(random.chance(0.3) ? random.below(230) : 0, '_'));
}

EntryName Driver::entry_of(const std::string& path) const {
  const size_t slash = path.rfind('/');
  return {inodes_.at(model().names().at(path.substr(0, slash))), path.substr(slash + 1)};
}

uint64_t Driver::pick_offset(Id file) {
  const ModelContents& contents = model().node(file).contents;
  const uint64_t draw = random.below(100);
  if (draw < 3) {
    return random.below(uint64_t{1} << random.between(20, 42));
  }
  if (draw < 35 || contents.blocks().empty()) {
    return contents.size();
  }
  const auto slot = static_cast<ptrdiff_t>(random.below(contents.blocks().size()));
  return byte_offset(std::next(contents.blocks().begin(), slot)->first) +
         (random.chance(0.5) ? 0 : random.below(kBlockBytes));
}

uint64_t Driver::pick_length() {
  static constexpr std::array<uint64_t, 5> kMax{100, kBlockBytes, 3 * kBlockBytes, 12 * kBlockBytes,
                                                kMaxWriteBlocks * kBlockBytes};
  const uint64_t length = random.between(1, kMax[random.below(kMax.size())]);
  return random.chance(0.3) ? round_up(length, kBlockBytes) : length;
}

std::string Driver::random_text(uint64_t length) {
  std::string text(length, '\0');
  random.fill(std::as_writable_bytes(std::span(text)));
  return text;
}

// An empty path makes a file with no name.
Model::Id Driver::create_at(const std::string& path, uint32_t type) {
  NewInode inode{.mode = type | 0644, .uid = static_cast<uint32_t>(random.below(1000))};
  ModelNode node{inode.mode, inode.uid};
  if (type == S_IFLNK) {
    node.symlink_target.assign(random.between(1, 300), 's');
    inode.symlink_target = node.symlink_target;
  }
  if (random.chance(0.1)) {
    inode.xattrs = {{"user.born", node.xattrs["user.born"] = random_text(20)}};
  }
  Model& next = oracle.next();
  const Id id = next.add(std::move(node));
  if (path.empty()) {
    attempt(Effect::kMayTakeSpace,
            [&] { inodes_[id] = volume.names().create_unnamed(kRootInode, inode).inode; });
  } else {
    next.link(path, id);
    const EntryName entry = entry_of(path);
    attempt(Effect::kMayTakeSpace,
            [&] { inodes_[id] = volume.names().create(entry.directory, entry.name, inode).inode; });
  }
  if (type == S_IFREG && (path.empty() || random.chance(0.3))) {
    hold(id);
  }
  volume.inodes().forget(inodes_[id], 1);
  return id;
}

void Driver::hold(Id file) {
  volume.inodes().hold(inodes_.at(file));
  open_files_.push_back(file);
  if (open_files_.size() > kMaxOpenFiles) {
    close_file();
  }
}

void Driver::close_file() {
  if (!open_files_.empty()) {
    volume.inodes().forget(inodes_.at(open_files_.front()), 1);
    open_files_.erase(open_files_.begin());
  }
}

void Driver::close_all_files() {
  while (has_open_files()) {
    close_file();
  }
}

bool Driver::is_packed(Id file, BlockIndex index) {
  return Pointer{.kind = volume.files().map(inodes_.at(file), index, 1).at(0).kind}.is_packed();
}

void Driver::write(Id file, uint64_t offset, uint64_t length) {
  const std::string data = writes_text ? assorted_text(random, length) : random_text(length);
  const Model before = model();
  oracle.latest().edit(file).contents.write(offset, text_bytes(data));
  size_t done = 0;
  try {
    done = volume.files().write(inodes_.at(file), offset, text_bytes(data));
  } catch (const Error& error) {
    if (volume.health().failed()) {
      throw;
    }
    if (error.code() != ENOSPC) {
      oracle.latest() = before;
      throw;
    }
  }
  if (done == length || volume.health().failed()) {
    return;
  }

  // Without snapshots, only a first or a packed block can hold data and yet lack the space of one.
  const auto& blocks = before.node(file).contents.blocks();
  const auto refused = blocks.find(block_at(offset + done));
  if (volume.space().available_blocks * kBlockBytes > length - done ||
      (oracle.snapshots().empty() && refused != blocks.end() && refused->first.value > 0 &&
       refused->second.back()->digest != 0 && !is_packed(file, refused->first))) {
    fail(ENOSPC, "a write was refused though it had its space");
  }
  oracle.latest() = before;
  if (done > 0) {
    oracle.latest().edit(file).contents.write(offset, text_bytes(data).first(done));
  }
  tally.note(done > 0 ? "short write" : "refused write");
  throw OutOfSpace{};
}

void Driver::sync(Id file) {
  volume.syncer().sync_file(inodes_.at(file));
  oracle.acknowledge_file(file);
}

void Driver::rename(const std::string& from, const std::string& to, RenameMode mode) {
  const EntryName source = entry_of(from);
  const EntryName target = entry_of(to);
  const bool replaces = model().names().contains(to);
  Model& next = oracle.next();
  // A rename over a file takes the data with it.
  if (replaces) {
    next.edit(next.names().at(from)).contents.make_durable();
  }
  if (mode == RenameMode::kExchange) {
    next.edit(next.names().at(to)).contents.make_durable();
  }
  next.rename(from, to, mode == RenameMode::kExchange);
  attempt(Effect::kMayTakeSpace, [&] {
    volume.names().rename(source.directory, source.name, target.directory, target.name, mode);
  });
}

}  // namespace tracklfs::test
