#pragma once

#include <optional>

#include "cli/mounted.hpp"
#include "cli/scratch_folder.hpp"
#include "device/loop_device.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {

// A scratch image and a mount point, worked through the real commands. What fails throws.
class MountFixture : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  // Before format(), these put a drive model or a loop device in front of the image.
  void emulate(const std::string& model);
  void attach_loop(const std::string& size, const LoopOptions& options = {});

  // mklfs. The size is ignored on a loop device.
  void format(const std::string& size = "256M", const Words& options = {});
  void mount(const std::string& options = "");
  void unmount();  // waits for the daemon, which must exit with 0
  void remount(const std::string& options = "");
  void crash();  // kill -9, and takes the dead mount away
  Process& daemon() { return mounted_->process(); }
  testing::AssertionResult fsck_is_clean() const;

  std::string at(const std::string& name) const { return mount_point + "/" + name; }
  // run_shell() inside the mount, if there is one, with $MNT, $DEVICE, $IMAGE and $SCRATCH set.
  ProcessResult shell(const std::string& script) const;

  ScratchFolder scratch;
  std::string image = scratch / "image";
  std::string device = image;
  std::string mount_point = scratch.make_folder("mnt");

 private:
  std::optional<LoopDevice> loop_;
  std::optional<Mounted> mounted_;
};

}  // namespace tracklfs::test
