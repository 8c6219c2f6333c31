#include <gtest/gtest.h>

#include "cli/scratch_folder.hpp"
#include "open/open_drive.hpp"
#include "sim/timed_drive.hpp"
#include "support/text_forms.hpp"

namespace tracklfs::test {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kModelText = R"(# A drive of one's own
rpm = 5400
surfaces = 2
physical_sector_bytes = 4096
zone = 1000 200 0.1 0.3   # cylinders, sectors, skews
zone = 500 150 0.1
seek = 1 1.0
seek = 1001 11
write_cache = 8 MiB
zero_latency = yes
)";

void expect_the_drive_of_the_text(const DriveModel& model) {
  EXPECT_EQ(model.rpm, 5400);
  EXPECT_EQ(Layout(model).sectors(), 2 * 8 * (1000 * 200 + 500 * 150));
  EXPECT_EQ(model.seek_time(501), 6ms);
  EXPECT_EQ(model.write_cache_bytes, 8 * kMiB);
  EXPECT_TRUE(model.zero_latency);
}

TEST(ModelFile, MeansTheSameHoweverAnEditorSavedIt) {
  for (const std::string& text : text_forms(kModelText)) {
    expect_the_drive_of_the_text(parse_model(text, "own.model"));
  }
}

TEST(ModelFile, TakesKeysInAnyCaseWithHyphensOrBlanks) {
  const DriveModel model =
      parse_model("Base=X300\n\tWrite-Cache = \"1g\"\nZERO LATENCY = On", "own.model");
  EXPECT_EQ(model.write_cache_bytes, kGiB);
  EXPECT_TRUE(model.zero_latency);
}

TEST(ModelFile, ReplacesABaseModelsListsAndKeepsTheRest) {
  const DriveModel model = parse_model("base = x300\nzone = 10 100 0.1\nseek = 1 2", "own.model");
  EXPECT_EQ(model.zones.size(), 1);
  EXPECT_EQ(model.seek_curve.size(), 1);
  EXPECT_EQ(model.surfaces, 10);
}

TEST(ModelFile, FindsItsTablesBesideItselfInEveryForm) {
  const ScratchFolder folder;
  write_whole_file(folder / "a+b.model", "rpm=7200\ntrack_table=t.csv\nseek_table=s.csv\n");
  write_whole_file(folder / "s.csv", "cylinders,ms\n1,0.5\n3,1.5\n");
  for (const std::string& table :
       text_forms("first_lbn,sectors,cylinder,head,angle\n0,100,0,0,0\n100,90,1,0,0.25\n")) {
    write_whole_file(folder / "t.csv", table);
    const DriveModel model = load_model(folder / "a+b.model+nofua");
    EXPECT_EQ(Layout(model).track_at({150}).extent, (Extent{{100}, 90}));
    EXPECT_EQ(model.seek_time(2), 1ms);
    EXPECT_FALSE(model.fua);
  }
}

TEST(ModelFile, IsRefusedWithTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "needs an rpm line or a base line"},
      {"rpm = 7200", "needs zone lines"},
      {"rpm = 7200\nzone = 1 100 0.1", "needs seek lines"},
      {"rpm = 7,200", "line 1: rpm: '7,200' is not a plain number"},
      {"rpm = nan", "line 1: rpm"},
      {"base = x400", "must be one of atlas10k"},
      {"base = x300\r\n\r\nrmp = 5", "line 3: rmp: no such key"},
      {"base = x300\nsurfaces", "line 2: expected 'key = value'"},
      {"base = x300\nsurfaces = 0", "not between 1 and 64"},
      {"base = x300\nsurfaces = 3", "one value for each surface"},
      {"base = x300\nfua = no\nfua = yes", "line 3: fua: is given twice"},
      {"base = x300\nzone = 5 100", "needs 3 to 4 values"},
      {"base = x300\nseek = 5 1\nseek = 5 2", "distances must rise"},
      {"base = x300\nphysical_sector_bytes = 1024", "512 or 4096"},
      {"base = x300\nwrite_cache = lots", "line 2: write_cache"},
      {"base = x300\ntrack_table = none.csv", "none.csv: cannot open"},
      {"base = x300\nformat = 2", "line 2: format"},
      {std::string("rpm\0", 4), "not a text file"},
  };
  for (const auto& [text, cause] : cases) {
    EXPECT_TRUE(fails_with(cause, [&] { parse_model(text, "own.model"); })) << text;
  }
}

// Whatever is accepted must make a drive that works.
TEST(ModelFile, WithExtremeValuesIsRefusedOrWorks) {
  const std::vector<std::vector<std::string>> choices{
      {"rpm = 1000", "rpm = 30000", "rpm = 0"},
      {"zone = 40 8 0", "zone = 3 100000 1", "zone = 1 8 0.5 0\nzone = 90 9 1 1"},
      {"seek = 1 0", "seek = 7 1000"},
      {"", "surfaces = 64", "surfaces = 2\nsurface_densities = 0.25 1"},
      {"", "serpentine_tracks = 2000000"},
      {"", "slipped_defects = 1000", "remapped_defects = 1000"},
      {"", "scaled = yes"},
      {"", "physical_sector_bytes = 4096"},
      {"", "read_segments = 1\nread_ahead = 1G", "write_cache = 1", "read_ahead = 1"},
      {"", "zero_latency = yes", "drift_ppm = 10000", "queue_depth = 1"},
  };
  Random random(1);
  for (int count = 0; count < 300; ++count) {
    std::string text;
    for (const std::vector<std::string>& lines : choices) {
      text += lines[random.below(lines.size())] + "\n";
    }
    SCOPED_TRACE(text);
    const DriveModel model = parse_model(text, "own.model");
    const uint64_t sectors = round_down(Layout(model).sectors() * 3 / 4, 8);
    BlankDrive drive(model, sectors * kSectorBytes);
    AlignedBuffer buffer(2 * kBlockBytes);
    for (int step = 0; step < 10; ++step) {
      drive.device.write({random.below(sectors - 16)}, buffer.bytes());
      drive.device.read({random.below(sectors - 16)}, buffer.bytes());
    }
    drive.device.flush();
    EXPECT_EQ(drive.device.counters().reads, 10);
  }
}

TEST(ModelFile, ReadsTablesAsSpreadsheetsSaveThem) {
  const ScratchFolder folder;
  const auto load = [&](const std::string& table) {
    write_whole_file(folder / "s.csv", table);
    return parse_model("base = x300\nseek_table = s.csv", folder / "own.model");
  };
  for (const char* table : {"cylinders,ms\n1,1\n101,3", "Cylinders; ms;\n1; 1;\n;;\n101; 3;",
                            "ms\tcylinders\n1\t1\n3\t101",
                            "\"note\",\"cylinders\",\"ms\"\n\"a, b\",\"1\",\"1\"\n,101,3",
                            "cylinders,ms\n1  1\n101 3"}) {
    EXPECT_EQ(load(table).seek_time(51), 2ms) << table;
  }
  EXPECT_TRUE(fails_with("names the columns cylinders,ms", [&] { load("1,1\n"); }));
  EXPECT_TRUE(fails_with("line 2: has 3 values", [&] { load("cylinders,ms\n1,000,8\n"); }));
  EXPECT_TRUE(fails_with("line 2: ms: '1,5'", [&] { load("cylinders;ms\n1;1,5\n"); }));
  EXPECT_TRUE(fails_with("'#N/A'", [&] { load("cylinders,ms\n1,1\n#N/A,2\n"); }));
  EXPECT_TRUE(fails_with("no rows", [&] { load("cylinders,ms\n"); }));
}

TEST(ModelOptions, FollowTheNameAndAreChecked) {
  const DriveModel model = load_model("X300+nocache+jitter_ms=0.05+4kn");
  EXPECT_EQ(model.write_cache_bytes, 0);
  EXPECT_EQ(model.jitter, 50us);
  EXPECT_EQ(model.logical_sector_bytes, 4096);
  EXPECT_TRUE(fails_with("no option 'fast'", [] { load_model("x300+fast"); }));
  EXPECT_TRUE(fails_with("nor a built-in model", [] { load_model("x301+nocache"); }));
  EXPECT_TRUE(fails_with("physical_sector_bytes", [] { load_model("atlas10k+4kn"); }));
}

TEST(DriveSpec, MayHaveColonsInItsPath) {
  EXPECT_EQ(parse_drive_spec("sim:x300:a:b.img").path, "a:b.img");
  EXPECT_EQ(parse_drive_spec("/dev/disk/by-path/pci-0000:00").model, "");
  for (const char* spec : {"sim:", "sim:x300", "sim::disk.img", "sim:x300:"}) {
    EXPECT_TRUE(fails_with("sim:MODEL:IMAGE", [&] { parse_drive_spec(spec); }));
  }
}

}  // namespace
}  // namespace tracklfs::test
