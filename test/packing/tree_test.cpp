// Converting and measuring the files that are already there.
#include "maintenance/compress_tree.hpp"
#include "packing/packing_rig.hpp"

namespace tracklfs::test {
namespace {

TEST_F(PackingRig, AConversionThatIsStoppedKeepsItsWorkAndCanBeRepeated) {
  start(setup_with({}));
  Random random(1);
  const std::string text = compressible_text(random, 3 * kMiB);
  const InodeNumber file = store("file", text);
  store("doomed", text.substr(0, kClusterSpan));
  CompressRequest request{.setting = kLz4, .rewrite = true};
  request.progress = [](uint64_t done, uint64_t) { return done < kMiB; };
  compress_tree(volume(), kRootInode, request);
  disk->mount();
  EXPECT_LT(sectors_of(file) * kSectorBytes, 5 * kMiB / 2);
  EXPECT_GT(sectors_of(file) * kSectorBytes, 2 * kMiB);

  request.progress = [&](uint64_t done, uint64_t) {
    if (done == kMiB) {
      volume().names().unlink(kRootInode, "doomed");
    }
    return true;
  };
  EXPECT_EQ(compress_tree(volume(), kRootInode, request).rewritten_files, 1U);
  EXPECT_LT(measure_tree(volume(), kRootInode).stored_bytes, kMiB);
  EXPECT_TRUE(disk->read(file) == text);
}

TEST_F(PackingRig, AConversionUnpacksAnEarlierMountsWorkOnlyWhenToldTo) {
  Random random(1);
  store("file", compressible_text(random, kClusterSpan));
  volume().set_compression({});
  compress_tree(volume(), kRootInode, {.rewrite = true});
  EXPECT_EQ(measure_tree(volume(), kRootInode).compressed_files, 1U);
  compress_tree(volume(), kRootInode, {.setting = Compression{}, .rewrite = true});
  EXPECT_EQ(measure_tree(volume(), kRootInode).compressed_files, 0U);
}

}  // namespace
}  // namespace tracklfs::test
