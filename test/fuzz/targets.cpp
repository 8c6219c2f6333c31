#include "fuzz/targets.hpp"

#include <algorithm>

#include "base/crc32c.hpp"
#include "check/repair.hpp"
#include "check/scrub.hpp"
#include "fuzz/cluster_target.hpp"
#include "fuzz/stream_target.hpp"
#include "geom/profile.hpp"
#include "journal/region_format.hpp"
#include "lfs/format/checksum.hpp"
#include "sim/sim_device.hpp"
#include "specimen/specimen.hpp"

namespace tracklfs::test {
namespace {

using Seeds = std::vector<std::string>;
using SpecimenSource = const Specimen& (*)();

template <typename Step>
bool is_accepted(const Step& step) {
  try {
    step();
    return true;
  } catch (const Error&) {
    return false;
  }
}

void exercise(MemoryDevice& image) {
  VirtualClock clock;
  is_accepted([&] {
    Volume volume(image, clock, kForReading);
    look_at(volume, true);
    scrub_volume(volume);
  });
  MemoryDevice used(image);
  use_volume(used);
  RepairReport report;
  is_accepted([&] { report = repair_volume(image, clock, kForChecking); });
  if (!report.remaining.clean()) {
    fail(EUCLEAN, "the repair leaves:\n{}", report.remaining.text());
  }
}

// An input stands for the start of a structure, and the rest stays as it was.
void overlay(MutableBytes bytes, Bytes input) {
  copy_bytes(bytes, input.first(std::min(input.size(), bytes.size())));
}

std::string without_padding(Bytes bytes) {
  const std::string_view text = as_text(bytes);
  return std::string(text.substr(0, text.find_last_not_of('\0') + 1));
}

// Takes the input's first byte to choose with.
template <typename Choices>
const auto& choose(const Choices& choices, Bytes& input) {
  const size_t choice = input.empty() ? 0 : std::to_integer<size_t>(input.front());
  input = input.subspan(input.empty() ? 0 : 1);
  return choices[choice % choices.size()];
}

std::string with_choice(size_t choice, std::string_view rest) {
  return static_cast<char>(choice) + std::string(rest);
}

void forge_with_checksum(MemoryDevice& image, Extent place, Bytes input) {
  std::vector<std::byte> bytes(place.bytes());
  image.peek(byte_offset(place.start), bytes);
  overlay(bytes, input);
  set_checksum(bytes);
  image.poke(byte_offset(place.start), bytes);
}

std::string seed_with_checksum(const MemoryDevice& image, Extent place) {
  std::vector<std::byte> bytes(place.bytes() - sizeof(le32));
  image.peek(byte_offset(place.start), bytes);
  return without_padding(bytes);
}

template <const std::array<Sector, 2>& kPlaces>
Seeds fixed_block_seeds() {
  return {seed_with_checksum(Specimen::crashed().image, {kPlaces[0], kSectorsPerBlock})};
}

template <const std::array<Sector, 2>& kPlaces>
void fuzz_fixed_block(Bytes input) {
  MemoryDevice image(Specimen::crashed().image);
  for (const Sector place : kPlaces) {
    forge_with_checksum(image, {place, kSectorsPerBlock}, input);
  }
  exercise(image);
}

Extent first_summary_of(Extent segment) {
  return {segment.start, summary_sectors_for(segment.sectors, Specimen::clean().super)};
}

template <SpecimenSource kSpecimen>
Seeds summary_seeds() {
  const Specimen& specimen = kSpecimen();
  Seeds seeds;
  for (const Extent& segment : specimen.segments) {
    seeds.push_back(
        with_choice(seeds.size(), seed_with_checksum(specimen.image, first_summary_of(segment))));
  }
  return seeds;
}

template <SpecimenSource kSpecimen>
void fuzz_summary(Bytes input) {
  const Specimen& specimen = kSpecimen();
  MemoryDevice image(specimen.image);
  const Extent segment = choose(specimen.segments, input);
  forge_with_checksum(image, first_summary_of(segment), input);
  // Without the usage table, a repair takes the summaries' word for where segments lie.
  if (input.size() % 2 == 1) {
    image.poke(byte_offset(specimen.block(TreeKind::kUsageTable).pointer.sector()), Block{});
  }
  exercise(image);
}

template <SpecimenSource kSpecimen>
Seeds journal_seeds() {
  Seeds seeds;
  for (const RecoveredCommit& commit : kSpecimen().commits) {
    seeds.push_back(with_choice(seeds.size(), as_text(commit.payload)));
  }
  return seeds;
}

// The input replaces one commit's payload, and the journal is chained anew.
template <SpecimenSource kSpecimen>
void fuzz_journal(Bytes input) {
  const Specimen& specimen = kSpecimen();
  MemoryDevice image(specimen.image);
  const RegionLayout layout(specimen.super.journal_region(), image.info());
  const RecoveredCommit& replaced = choose(specimen.commits, input);
  input = input.first(std::min(input.size(), layout.max_payload_bytes));
  JournalPosition position = specimen.checkpoint.journal_position();
  uint64_t offset = byte_offset(specimen.commits.front().extent.start);
  for (const RecoveredCommit& commit : specimen.commits) {
    const Bytes payload = &commit == &replaced ? input : commit.payload;
    std::vector<std::byte> bytes(layout.commit_bytes(payload.size()));
    position = encode_commit(bytes, layout.identity, position, payload);
    image.poke(offset, bytes);
    offset += bytes.size();
  }
  exercise(image);
}

// The satellites' map, and then each commit.
std::vector<Extent> places_in_satellites() {
  const Specimen& specimen = Specimen::crashed_in_satellites();
  std::vector<Extent> places{
      {specimen.super.journal_region().satellites.front().start, kSectorsPerBlock}};
  for (const RecoveredCommit& commit : specimen.commits) {
    places.push_back(commit.extent);
  }
  return places;
}

Seeds satellite_seeds() {
  Seeds seeds;
  for (const Extent place : places_in_satellites()) {
    std::vector<std::byte> bytes(seeds.empty() ? place.bytes() : sizeof(CommitHeader));
    Specimen::crashed_in_satellites().image.peek(byte_offset(place.start), bytes);
    // The first satellite's tracks end a little after this.
    seeds.push_back(with_choice(seeds.size(), without_padding(bytes).substr(0, 300)));
  }
  return seeds;
}

// Whatever the map says, commits stay within the journal and are found again.
void commit_by_the_map(MemoryDevice image, const JournalRegion& region) {
  VirtualClock clock;
  SimDevice drive(load_model(kSpecimenDrive), image, clock);
  const JournalPosition start{1, 1, 0};
  Journal journal(drive, clock, region, JournalMode::kSkip, start);
  static constexpr size_t kCommits = 20;
  for (size_t count = 0; count < kCommits; ++count) {
    journal.note_other_io(region.satellites[count % region.satellites.size()].end());
    if (!journal.commit(std::vector<std::byte>(count * 300))) {
      fail(ENOSPC, "a forged map has filled the journal");
    }
  }
  if (scan_journal(image, region, start).commits.size() != kCommits) {
    fail(EUCLEAN, "a forged map has cost a commit");
  }
}

// The input replaces the start of the map or of a commit, whose checksums are then made right.
void fuzz_satellite(Bytes input) {
  static const std::vector<Extent> kPlaces = places_in_satellites();
  const Specimen& specimen = Specimen::crashed_in_satellites();
  MemoryDevice image(specimen.image);
  const Extent place = choose(kPlaces, input);
  const bool is_map = place == kPlaces.front();
  std::vector<std::byte> bytes(place.bytes());
  image.peek(byte_offset(place.start), bytes);
  overlay(bytes, input);
  // Both begin with a magic number, and a checksum of what follows.
  auto& header = edit_as<CommitHeader>(bytes);
  if (!is_map && header.payload_bytes <= bytes.size() - sizeof header) {
    header.checksum =
        commit_checksum(header, Bytes(bytes).subspan(sizeof header, header.payload_bytes));
  }
  header.header_checksum =
      crc32c(Bytes(bytes).first(is_map ? bytes.size() : sizeof header).subspan(2 * sizeof(le32)));
  image.poke(byte_offset(place.start), bytes);
  if (is_map) {
    commit_by_the_map(image, specimen.super.journal_region());
  } else {
    exercise(image);
  }
}

// Directory blocks, and the inodes, block maps and attributes that they lead to.
template <SpecimenSource kSpecimen>
std::vector<LiveBlock> blocks_of_the_tree() {
  std::vector<LiveBlock> blocks = kSpecimen().blocks;
  std::erase_if(blocks, [](const LiveBlock& block) {
    return block.content == Content::kData || block.owner.tree > TreeKind::kInodeTable;
  });
  return blocks;
}

template <SpecimenSource kSpecimen>
Seeds directory_seeds() {
  Seeds seeds;
  for (const LiveBlock& block : blocks_of_the_tree<kSpecimen>()) {
    seeds.push_back(with_choice(seeds.size(), without_padding(*block.contents)));
  }
  return seeds;
}

template <SpecimenSource kSpecimen>
void fuzz_directory(Bytes input) {
  static const std::vector<LiveBlock> kBlocks = blocks_of_the_tree<kSpecimen>();
  MemoryDevice image(kSpecimen().image);
  const Owner owner = choose(kBlocks, input).owner;
  is_accepted([&] { forge_block(image, owner, [&](Block& block) { overlay(block, input); }); });
  exercise(image);
}

Seeds profile_seeds() {
  DiskProfile disk{.device = {Sector{0}, kMinVolumeBytes / kSectorBytes},
                   .rotating = true,
                   .revolution = std::chrono::milliseconds(6),
                   .zero_latency = true,
                   .probed_to = {30'000}};
  disk.tracks.append(TrackRun{Sector{0}, 200, 80});
  disk.tracks.append(TrackRun{Sector{16'100}, 150, 90});
  return {format_profile(disk), format_profile({.drive_identity = "flash", .device = disk.device})};
}

void fuzz_profile(Bytes input) {
  MemoryDevice image(kMinVolumeBytes);
  VirtualClock clock;
  const bool formatted = is_accepted([&] {
    const DiskProfile profile = parse_profile(as_text(input), "input");
    format_profile(profile);
    format_volume(image, clock,
                  {.tracks = fit_profile(profile, image.info(), "input").tracks, .seed = 1});
  });
  if (formatted && !(use_volume(image) && check_volume(image, clock, kForChecking).clean())) {
    fail(EUCLEAN, "a wrong track map has made a volume that does not work");
  }
}

}  // namespace

const FuzzTarget& fuzz_target(std::string_view name) {
  static constexpr auto kTargets = std::to_array<FuzzTarget>({
      {"superblock", fixed_block_seeds<kSuperblockSectors>, fuzz_fixed_block<kSuperblockSectors>},
      {"checkpoint", fixed_block_seeds<kCheckpointSectors>, fuzz_fixed_block<kCheckpointSectors>},
      {"summary", summary_seeds<Specimen::clean>, fuzz_summary<Specimen::clean>},
      {"journal", journal_seeds<Specimen::crashed>, fuzz_journal<Specimen::crashed>},
      {"satellite", satellite_seeds, fuzz_satellite},
      {"directory", directory_seeds<Specimen::clean>, fuzz_directory<Specimen::clean>},
      {"profile", profile_seeds, fuzz_profile},
      {"stream", stream_seeds, fuzz_stream},
      {"cluster", cluster_seeds, fuzz_cluster},
      {"compressed_summary", summary_seeds<Specimen::compressed>,
       fuzz_summary<Specimen::compressed>},
      {"compressed_journal", journal_seeds<Specimen::compressed>,
       fuzz_journal<Specimen::compressed>},
      {"compressed_directory", directory_seeds<Specimen::compressed>,
       fuzz_directory<Specimen::compressed>},
  });
  const auto found = std::ranges::find(kTargets, name, &FuzzTarget::name);
  if (found == kTargets.end()) {
    fail(EINVAL, "there is no fuzz target '{}'", name);
  }
  return *found;
}

}  // namespace tracklfs::test
