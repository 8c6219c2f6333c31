#include "geom/profile.hpp"

#include <gtest/gtest.h>

#include <filesystem>

#include "cli/scratch_folder.hpp"
#include "support/text_forms.hpp"

namespace tracklfs::test {
namespace {

DiskProfile sample_profile() {
  DiskProfile profile{.drive_identity = "ACME D1 0042",
                      .device = {{0}, 100'000},
                      .rotating = true,
                      .revolution = Duration(8'333'333),
                      .zero_latency = false,
                      .probed_to = {20'000}};
  profile.tracks.append(TrackRun{{0}, 1000, 10});
  profile.tracks.append(TrackRun{{11'000}, 900, 10});
  return profile;
}

DeviceInfo part_of_drive(std::string identity, Extent part) {
  return {.name = "disk",
          .size_bytes = part.bytes(),
          .drive_identity = std::move(identity),
          .offset_on_drive = part.start};
}

std::string edited_profile(std::string_view old_text, std::string_view new_text) {
  std::string text = format_profile(sample_profile());
  return text.replace(text.find(old_text), old_text.size(), new_text);
}

TEST(Profile, MeansTheSameHoweverAnEditorSavedIt) {
  for (const std::string& text : text_forms(format_profile(sample_profile()))) {
    EXPECT_EQ(parse_profile(text, "saved"), sample_profile());
  }
}

TEST(Profile, PassesOverKeysOfLaterReleases) {
  EXPECT_EQ(parse_profile(edited_profile("rotating", "colour = red\nrotating"), "saved"),
            sample_profile());
}

TEST(Profile, IsSavedInOneStepWhateverTheDriveIsCalled) {
  const ScratchFolder folder;
  for (const char* identity : {"plain", " a #1 \"b\" ", "line\nbreak\xE9", ""}) {
    DiskProfile profile = sample_profile();
    profile.drive_identity = identity;
    save_profile(profile, folder / "profile");
    EXPECT_EQ(load_profile(folder / "profile", part_of_drive(identity, profile.device)), profile);
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  EXPECT_TRUE(fails_with("cannot write the profile",
                         [&] { save_profile(sample_profile(), folder / "no/profile"); }));
}

TEST(Profile, IsRefusedWhereverItIsCutShort) {
  const std::string text = format_profile(sample_profile());
  for (size_t length = 0; length + 1 < text.size(); ++length) {
    EXPECT_TRUE(fails_with("saved", [&] { parse_profile(text.substr(0, length), "saved"); }));
  }
}

TEST(Profile, IsRefusedWithTheCauseWhenBroken) {
  const std::vector<std::array<std::string_view, 3>> edits{
      {"tracklfs_profile = 1", "rpm = 7200", "not a profile"},
      {"tracklfs_profile = 1", "tracklfs_profile = 2", "newer than the program"},
      {"tracks = 0 512000 10\n", "", "lines are lost or changed"},
      {"tracks = 0 512000 10", "tracks = 0 512000 12", "do not lie after"},
      {"tracks = 0 512000 10", "tracks = 0 512001 10", "not a whole number of sectors"},
      {"tracks = 0 512000 10", "tracks = 0 0 10", "is not between"},
      {"460800 10", "460800 4000000000", "beyond the device"},
      {"probed_bytes = 10240000", "probed_bytes = 512", "less than the end of the last track"},
      {"rotating = yes", "rotating = yes\nrotating = no", "given twice"},
  };
  for (const auto& edit : edits) {
    EXPECT_TRUE(
        fails_with(edit[2], [&] { parse_profile(edited_profile(edit[0], edit[1]), "saved"); }));
  }
}

TEST(Profile, OfAnotherDriveIsRefused) {
  DiskProfile profile = sample_profile();
  const auto fit_to = [&](const std::string& identity, Extent part) {
    return [=, &profile] { fit_profile(profile, part_of_drive(identity, part), "saved"); };
  };
  EXPECT_TRUE(fails_with("'ACME D1 0042', but disk is 'ACME D1 0043'",
                         fit_to("ACME D1 0043", profile.device)));
  EXPECT_TRUE(fails_with("another part", fit_to("ACME D1 0042", {{100'000}, 5000})));
  profile.drive_identity = "";
  EXPECT_TRUE(fails_with("probe that device itself", fit_to("", {{0}, 200'000})));
}

TEST(Profile, OfAWholeDriveGivesAPartitionItsWholeTracksAndBack) {
  const DiskProfile part =
      fit_profile(sample_profile(), part_of_drive("ACME D1 0042", {{2048}, 12'000}), "saved");
  EXPECT_EQ(part.tracks.runs(),
            (std::vector<TrackRun>{{{3000 - 2048}, 1000, 7}, {{11'000 - 2048}, 900, 3}}));
  EXPECT_TRUE(part.complete());

  const DiskProfile whole =
      fit_profile(part, part_of_drive("ACME D1 0042", {{0}, 100'000}), "saved");
  EXPECT_EQ(whole.tracks.runs(), (std::vector<TrackRun>{{{3000}, 1000, 7}, {{11'000}, 900, 3}}));
  EXPECT_FALSE(whole.complete());
}

}  // namespace
}  // namespace tracklfs::test
