// The volume's structures, field by field. docs/format.md explains them.
#include <algorithm>

#include "control/handlers.hpp"
#include "control/segments.hpp"
#include "lfs/io/far_superblocks.hpp"
#include "lfs/io/fixed_area.hpp"

namespace tracklfs::control {
namespace {

constexpr size_t kMaxListedRecords = 100'000;
constexpr size_t kExtentsPerBatch = 4096;
constexpr uint64_t kBlocksPerLook = 256;

// As text, because readers of JSON round numbers of more than 53 bits.
std::string hexadecimal(uint64_t value) {
  return fmt::format("{:#x}", value);
}

std::string tree_name(lfs::TreeKind kind) {
  static constexpr std::array kNames{"unused",       "contents",   "xattrs",         "inode-table",
                                     "inode-bitmap", "orphans",    "graveyard",      "usage-table",
                                     "usage-index",  "checkpoint", "snapshot-table", "run-lists",
                                     "forwards"};
  const auto index = static_cast<size_t>(kind);
  return index < kNames.size() ? kNames[index] : "unknown";
}

Json superblock_fields(const lfs::Superblock& super) {
  return {{"format_version", super.version.value()},
          {"label", super.label_text()},
          {"uuid", super.uuid_text()},
          {"identity", hexadecimal(super.identity)},
          {"compatible_features", hexadecimal(super.compatible_features)},
          {"read_only_features", hexadecimal(super.read_only_features)},
          {"incompatible_features", hexadecimal(super.incompatible_features)},
          {"created_seconds", super.created_seconds.value()},
          {"volume_bytes", super.volume_sectors * kSectorBytes},
          {"journal_offset", super.journal_start * kSectorBytes},
          {"journal_region_bytes", super.journal_sectors * kSectorBytes},
          {"journal_device_identity", hexadecimal(super.journal_device_identity)},
          {"usage_page_span_bytes", super.page_sectors * kSectorBytes},
          {"write_unit_bytes", super.write_unit_bytes.value()},
          {"write_granule_bytes", super.write_granule_bytes.value()},
          {"fixed_segment_bytes", super.fixed_segment_sectors * kSectorBytes},
          {"revolution_nanoseconds", super.revolution_nanoseconds.value()},
          {"streaming_bytes_per_second", super.streaming_bytes_per_second.value()}};
}

Json checkpoint_fields(const lfs::CheckpointRecord& record) {
  const lfs::Totals& totals = record.totals;
  return {{"generation", record.generation.value()},
          {"clean", record.clean != 0},
          {"written_seconds", record.written_seconds.value()},
          {"log_copy_offset", record.log_copy * kSectorBytes},
          {"next_piece_sequence", record.next_partial_sequence.value()},
          {"last_record", record.last_record.value()},
          {"journal_nonce", hexadecimal(record.journal_nonce)},
          {"journal_sequence", record.journal_sequence.value()},
          {"damaged_blocks", record.damaged_blocks.value()},
          {"all_twinned", record.all_twinned != 0},
          {"read_errors", record.drive_errors.read_errors.value()},
          {"repaired_blocks", record.drive_errors.repaired_blocks.value()},
          {"data_blocks", totals.data_blocks.value()},
          {"saved_bytes", record.saved_bytes.value()},
          {"metadata_blocks", totals.metadata_blocks.value()},
          {"inodes", totals.inodes.value()},
          {"orphans", totals.orphans.value()},
          {"graveyard_entries", totals.deferred_free_entries.value()},
          {"held_blocks", record.snapshots.held_blocks.value()},
          {"forwarded_through", record.snapshots.forwarded_through.value()},
          {"last_snapshot_number", record.snapshots.last_number.value()},
          {"segment_count", totals.segments.value()},
          {"live_bytes", totals.live_sectors * kSectorBytes}};
}

template <typename Structure>
Json list_copies(std::span<const std::optional<Structure>> copies, std::span<const Sector> places,
                 Json (*fields_of)(const Structure&)) {
  Json list = Json::array();
  for (size_t index = 0; index < copies.size(); ++index) {
    Json copy = copies[index] ? fields_of(*copies[index]) : Json::object();
    copy["offset"] = byte_offset(places[index]);
    copy["intact"] = copies[index].has_value();
    list.push_back(std::move(copy));
  }
  return list;
}

Json partial_fields(const lfs::Summary& summary) {
  Json blocks = Json::array();
  for (const auto& [owner, extent, forwarded_birth, members] : summary.entries) {
    blocks.push_back({{"offset", byte_offset(extent.start)},
                      {"length", extent.bytes()},
                      {"compressed_blocks", members.count()},
                      {"tree", tree_name(owner.tree)},
                      {"inode", owner.inode.value},
                      {"generation", owner.incarnation},
                      {"level", owner.level},
                      {"index", owner.index.value},
                      {"forwarded_birth", forwarded_birth != 0 ? Json(forwarded_birth) : Json()}});
  }
  return {{"offset", byte_offset(summary.partial.start)},
          {"length", summary.partial.bytes()},
          {"sequence", summary.sequence},
          {"generation", summary.generation},
          {"blocks", std::move(blocks)}};
}

// Reads only the summaries, so that a bad sector among the blocks hides nothing. A partial segment
// that is older than the one before it is left from the segment's earlier use.
Json list_partials(device::BlockDevice& device, const lfs::Superblock& super, Extent segment,
                   Sector place) {
  Extent room = segment;
  Json partials = Json::array();
  for (uint64_t sequence = 0; lfs::blocks_fitting(room.sectors, super) > 0;) {
    AlignedBuffer buffer(lfs::summary_sectors_for(room.sectors, super) * kSectorBytes);
    device.read(place + (room.start - segment.start), buffer.bytes());
    const std::optional<lfs::Summary> summary = lfs::parse_summary(buffer.bytes(), room, super);
    if (!summary || summary->sequence <= sequence) {
      break;
    }
    partials.push_back(partial_fields(*summary));
    sequence = summary->sequence;
    room = {summary->partial.end(), room.sectors - summary->partial.sectors};
  }
  return partials;
}

std::vector<std::string> describe_commit(const journal::RecoveredCommit& commit) {
  std::vector<std::string> lines;
  try {
    const lfs::RecordBatch batch = lfs::decode_batch(commit.payload);
    for (const lfs::Record& record : batch.records) {
      lines.push_back(
          fmt::format("{}: {}", batch.first_number + lines.size(), lfs::describe(record)));
    }
  } catch (const Error& error) {
    lines.push_back(fmt::format("malformed: {}", error.what()));
  }
  return lines;
}

struct FileExtent {
  lfs::MappedBlock first;
  uint64_t blocks = 1;

  bool is_stored() const { return lfs::Pointer{.kind = first.kind}.is_stored(); }
  bool is_compressed() const { return first.kind == lfs::Pointer::Kind::kCompressed; }
  // Each packed block or cluster is an extent of its own.
  bool goes_on_with(const lfs::MappedBlock& next) const {
    if (next.index != first.index + blocks || next.kind != first.kind) {
      return false;
    }
    return first.kind == lfs::Pointer::Kind::kStored
               ? next.extent.start == first.extent.start + blocks * kSectorsPerBlock
               : next.extent == first.extent;
  }
  Json fields() const {
    const char* unstored = first.kind == lfs::Pointer::Kind::kDirty ? "in-memory" : "reserved";
    Json extent{{"file_offset", byte_offset(first.index)},
                {"length", blocks * kBlockBytes},
                {"state", is_stored() ? "stored" : unstored},
                {"offset", is_stored() ? Json(byte_offset(first.extent.start)) : Json()}};
    if (lfs::Pointer{.kind = first.kind}.is_packed()) {
      extent.update({{"compressed", is_compressed()}, {"stored_length", first.extent.bytes()}});
    }
    return extent;
  }
};

// Moves `from` on, to nothing at the file's end.
std::vector<FileExtent> extents_from(const AdminRequest& request, const lfs::Stat& file,
                                     std::optional<BlockIndex>& from) {
  std::vector<FileExtent> extents;
  while (carry_on(request.progress, from->value, block_at(file.size).value)) {
    const auto blocks = request.volume().files().map(file.inode, *from, kBlocksPerLook);
    if (blocks.empty()) {
      from.reset();
      return extents;
    }
    for (const lfs::MappedBlock& block : blocks) {
      if (!extents.empty() && extents.back().goes_on_with(block)) {
        ++extents.back().blocks;
      } else if (extents.size() == kExtentsPerBatch) {
        return extents;
      } else {
        extents.push_back({block});
      }
      from = block.index + 1;
    }
  }
  fail(EINTR, "{}: interrupted", request.device.info().name);
}

}  // namespace

Json handle_dump_superblock(const AdminRequest& request) {
  const lfs::SuperblockCopies copies = lfs::read_superblocks(request.device);
  if (!copies[0] && !copies[1]) {
    lfs::refuse_without_first_superblock(request.device);
  }
  const std::vector<Sector> far_places =
      lfs::far_sectors_on(request.device.info(), copies[0] ? *copies[0] : *copies[1]);
  std::vector<std::optional<lfs::Superblock>> far(far_places.size());
  std::ranges::transform(far_places, far.begin(),
                         [&](Sector place) { return lfs::read_superblock(request.device, place); });
  return {{"superblocks",
           list_copies<lfs::Superblock>(copies, lfs::kSuperblockSectors, superblock_fields)},
          {"far_superblocks", list_copies<lfs::Superblock>(far, far_places, superblock_fields)}};
}

Json handle_dump_checkpoint(const AdminRequest& request) {
  const lfs::CheckpointCopies copies =
      lfs::read_checkpoints(request.device, lfs::load_superblock(request.device, false));
  return {{"checkpoints",
           list_copies<lfs::CheckpointRecord>(copies, lfs::kCheckpointSectors, checkpoint_fields)}};
}

Json handle_dump_segment(const AdminRequest& request) {
  lfs::Volume& volume = request.volume();
  const uint64_t offset = request.arguments.at("offset");
  const Extent area = volume.shape().segment_area;
  if (!area.contains(sector_at(offset))) {
    fail(EINVAL, "{}: no segment holds offset {}; they lie from {} to {}",
         request.device.info().name, offset, byte_offset(area.start), byte_offset(area.end()));
  }
  update_usage(volume);
  const std::optional<lfs::SegmentEntry> segment = volume.segments().holding(sector_at(offset));
  if (!segment) {
    fail(EINVAL, "{}: offset {} lies between segments; lfsctl segments lists them",
         request.device.info().name, offset);
  }
  // A copy's summaries give the addresses in its original.
  const lfs::SegmentEntry original =
      segment->is_copy() ? volume.segments().holding({segment->twin}).value_or(*segment) : *segment;
  return {{"offset", byte_offset(segment->extent().start)},
          {"length", segment->extent().bytes()},
          {"live_bytes", segment->live_sectors * kSectorBytes},
          {"aligned", segment->is_aligned()},
          {"stuck", segment->is_stuck()},
          {"twin_offset", segment->is_paired() ? Json(segment->twin * kSectorBytes) : Json()},
          {"copy", segment->is_copy()},
          {"temperature", temperature_name(*segment)},
          {"pieces", list_partials(request.device, volume.superblock(), original.extent(),
                                   segment->extent().start)}};
}

Json handle_dump_journal(const AdminRequest& request) {
  device::BlockDevice& device = request.device;
  const lfs::Superblock super = lfs::load_superblock(device, false);
  const lfs::CheckpointCopies copies = lfs::read_checkpoints(device, super);
  const lfs::CheckpointRecord& checkpoint = lfs::newest_checkpoint(copies, device);
  const lfs::JournalHome home(device, super, checkpoint);
  home.require_present();
  const journal::JournalScan scan =
      checkpoint.clean != 0
          ? journal::JournalScan{}
          : journal::scan_journal(home.device(), home.region(), checkpoint.journal_position());
  Json commits = Json::array();
  for (size_t listed = 0; commits.size() < scan.commits.size() && listed < kMaxListedRecords;) {
    const journal::RecoveredCommit& commit = scan.commits[commits.size()];
    const std::vector<std::string> records = describe_commit(commit);
    listed += records.size();
    commits.push_back({{"sequence", commit.sequence},
                       {"offset", byte_offset(commit.extent.start)},
                       {"length", commit.extent.bytes()},
                       {"records", records}});
  }
  Json satellites = Json::array();
  for (const Extent satellite : home.region().satellites) {
    satellites.push_back({{"offset", byte_offset(satellite.start)}, {"length", satellite.bytes()}});
  }
  return {{"commit_count", scan.commits.size()},
          {"stranded_commits", scan.stranded_commits},
          {"unreadable_sectors", scan.unreadable_sectors},
          {"satellites", std::move(satellites)},
          {"commits", std::move(commits)}};
}

Json handle_dump_file(const AdminRequest& request) {
  const InodeNumber inode = requested_file(request);
  const lfs::Stat file = request.volume().inodes().stat(inode);
  std::optional from = BlockIndex{request.arguments.value("from", uint64_t{0})};
  Json extents = Json::array();
  for (const FileExtent& extent : extents_from(request, file, from)) {
    extents.push_back(extent.fields());
  }
  Json next;
  if (from) {
    next = uint64_t{from->value};
  }
  return {{"inode", inode.value},
          {"generation", file.incarnation},
          {"size", file.size},
          {"inline", request.volume().files().is_inline(inode)},
          {"inline_attributes", request.volume().inodes().has_packed_xattrs(inode)},
          {"extents", std::move(extents)},
          {"next", next},
          {"end", block_at(file.size).value}};
}

}  // namespace tracklfs::control
