#include "crash_simulator/actions.hpp"

namespace tracklfs::test::actions {

void create(Driver& driver) {
  static constexpr std::array<uint32_t, 8> kTypes{S_IFREG, S_IFREG, S_IFREG, S_IFREG,
                                                  S_IFREG, S_IFDIR, S_IFLNK, S_IFIFO};
  const uint32_t type = kTypes[driver.random.below(kTypes.size())];
  const Id id = driver.create_at(driver.fresh_path(), type);
  if (type == S_IFREG && driver.random.chance(0.7)) {
    driver.write(id, 0, driver.pick_length());
  }
}

void create_many(Driver& driver) {
  const std::string stem = driver.fresh_path();
  for (unsigned count = 0; count < 20; ++count) {
    std::string path = fmt::format("{}.{}.", stem, count);
    path.resize(path.rfind('/') + kMaxNameBytes, '_');
    driver.write(driver.create_at(path, S_IFREG), 0, 50);
  }
}

void create_unnamed(Driver& driver) {
  driver.write(driver.create_at("", S_IFREG), 0, driver.pick_length());
}

void replace_file(Driver& driver) {
  if (const auto old =
          driver.pick_path([](auto&, const ModelNode& node) { return S_ISREG(node.mode); })) {
    const std::string fresh = driver.fresh_path();
    driver.write(driver.create_at(fresh, S_IFREG), 0, driver.pick_length());
    driver.rename(fresh, *old, RenameMode::kReplace);
  }
}

void link(Driver& driver) {
  if (const std::optional<Id> file = driver.pick_file()) {
    const std::string path = driver.fresh_path();
    driver.oracle.next().link(path, *file);
    const EntryName entry = driver.entry_of(path);
    driver.attempt(Effect::kMayTakeSpace, [&] {
      driver.volume.names().link(driver.inode_of(*file), entry.directory, entry.name);
    });
    driver.volume.inodes().forget(driver.inode_of(*file), 1);
  }
}

void unlink(Driver& driver) {
  const auto path = driver.pick_path([&](const std::string& candidate, auto&) {
    return !candidate.empty() && !driver.model().has_children(candidate);
  });
  if (path) {
    const bool is_directory = driver.model().is_directory(*path);
    const EntryName entry = driver.entry_of(*path);
    driver.oracle.next().unlink(*path);
    driver.attempt(Effect::kFrees, [&] {
      is_directory ? driver.volume.names().remove_directory(entry.directory, entry.name)
                   : driver.volume.names().unlink(entry.directory, entry.name);
    });
  }
}

void rename(Driver& driver) {
  const auto named = [](const std::string& path, auto&) { return !path.empty(); };
  const std::optional<std::string> from = driver.pick_path(named);
  if (!from) {
    return;
  }
  const auto mode = static_cast<RenameMode>(driver.random.below(3));
  const bool replaces =
      mode == RenameMode::kExchange || (mode == RenameMode::kReplace && driver.random.chance(0.5));
  const std::string to = replaces ? *driver.pick_path(named) : driver.fresh_path();
  const auto& names = driver.model().names();
  const bool possible =
      !to.starts_with(*from + "/") && !from->starts_with(to + "/") &&
      (!replaces || (names.at(*from) != names.at(to) &&
                     (mode == RenameMode::kExchange ||
                      (driver.model().is_directory(*from) == driver.model().is_directory(to) &&
                       !driver.model().has_children(to)))));
  if (possible) {
    driver.rename(*from, to, mode);
  }
}

void change_attributes(Driver& driver) {
  const Id id = driver.model().names().at(*driver.pick_path([](auto&, auto&) { return true; }));
  ModelNode& node = driver.oracle.next().edit(id);
  InodeChange change;
  if (driver.random.chance(0.5)) {
    change.permissions = driver.random.below(01000);
    change.uid = node.uid = static_cast<uint32_t>(driver.random.below(1000));
    node.mode = (node.mode & S_IFMT) | *change.permissions;
  }
  const std::string name = fmt::format("user.{}", driver.random.below(3));
  if (driver.random.chance(0.5)) {
    node.xattrs[name] =
        driver.random_text(driver.random.below(driver.random.chance(0.2) ? 9000 : 100));
    change.xattrs = {{name, node.xattrs[name]}};
  } else if (node.xattrs.erase(name) > 0) {
    change.xattrs = {{name}};
  }
  driver.attempt(Effect::kMayTakeSpace,
                 [&] { driver.volume.inodes().change(driver.inode_of(id), change); });
}

void close_file(Driver& driver) {
  driver.close_file();
}

}  // namespace tracklfs::test::actions
