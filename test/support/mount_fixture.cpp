#include "support/mount_fixture.hpp"

#include <sys/stat.h>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "device/image.hpp"

namespace tracklfs::test {

void MountFixture::SetUp() {
  REQUIRE(fuse_access());
  chmod(scratch.path().c_str(), 0755);  // some tests act as another user
}

void MountFixture::TearDown() {
  if (mounted_ && HasFailure()) {
    fmt::print("The daemon said:\n{}", daemon().result().errors);
  }
  if (mounted_ && is_mount_point(mount_point)) {
    unmount();
  }
}

void MountFixture::emulate(const std::string& model) {
  device = fmt::format("sim:{}:{}", model, image);
}

void MountFixture::attach_loop(const std::string& size, const LoopOptions& options) {
  create_image(image, parse_size(size));
  device = loop_.emplace(image, options).path();
}

void MountFixture::format(const std::string& size, const Words& options) {
  Words words = loop_ ? Words{"mklfs"} : Words{"mklfs", "--size", size};
  words.insert(words.end(), options.begin(), options.end());
  words.push_back(device);
  run_checked(words);
}

void MountFixture::mount(const std::string& options) {
  const std::string all = options.empty() ? "foreground" : "foreground," + options;
  // The daemon dies with this process, so a test that is killed leaves none behind.
  mounted_.emplace(
      Words{"setpriv", "--pdeathsig", "KILL", find_program("mount.lfs").value_or("mount.lfs"),
            device, mount_point, "-o", all},
      mount_point, Mounted::Kind::kDaemon);
}

void MountFixture::unmount() {
  mounted_->unmount();
  mounted_.reset();
}

void MountFixture::remount(const std::string& options) {
  unmount();
  mount(options);
}

void MountFixture::crash() {
  mounted_->kill();
  mounted_.reset();
}

testing::AssertionResult MountFixture::fsck_is_clean() const {
  return succeeds(run_program({"fsck.lfs", "-n", device}));
}

ProcessResult MountFixture::shell(const std::string& script) const {
  return run_shell(fmt::format("export MNT='{}' DEVICE='{}' IMAGE='{}' SCRATCH='{}'\ncd \"{}\"\n{}",
                               mount_point, device, image, scratch.path(),
                               mounted_ ? "$MNT" : "$SCRATCH", script));
}

}  // namespace tracklfs::test
