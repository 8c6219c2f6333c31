#include "lfs/sync/recovery.hpp"

#include "lfs/sync/replay_prefetch.hpp"
#include "lfs/tables/operations.hpp"

namespace tracklfs::lfs {
namespace {

struct SubjectOfRecord {
  InodeNumber operator()(const CreateRecord& create) const { return create.entry.directory; }
  InodeNumber operator()(const LinkRecord& link) const { return link.entry.directory; }
  InodeNumber operator()(const UnlinkRecord& unlink) const { return unlink.entry.directory; }
  InodeNumber operator()(const RenameRecord& rename) const { return rename.to.directory; }
  InodeNumber operator()(const WhiteoutRecord& whiteout) const { return (*this)(whiteout.rename); }
  InodeNumber operator()(const auto& record) const { return record.file.inode; }
};

void prefetch_for(Parts& parts, const journal::JournalScan& scan) {
  ReplayPrefetch prefetch(parts.store, parts.limits.replay_cache_bytes);
  const auto want_blocks = [&](InodeNumber inode, const auto& blocks) {
    for (const auto& block : blocks) {
      prefetch.want(inode, block.index);
    }
  };
  for (const journal::RecoveredCommit& commit : scan.commits) {
    RecordBatch batch;
    try {
      batch = decode_batch(commit.payload);
    } catch (const Error&) {
      break;  // the replay reports it
    }
    for (const Record& record : batch.records) {
      if (const auto* data = std::get_if<DataRecord>(&record.operation)) {
        want_blocks(data->file.inode, data->immediate);
        want_blocks(data->file.inode, data->indirect);
      } else {
        prefetch.want(std::visit(SubjectOfRecord{}, record.operation));
      }
    }
  }
  prefetch.run();
}

// Counts in `last` the records that are in effect.
void replay_commit(Parts& parts, const journal::RecoveredCommit& commit, uint64_t& last,
                   Replay& replay) {
  const RecordBatch batch = decode_batch(commit.payload);
  if (batch.first_number > last + 1) {
    fail(EIO, "record {} is missing", last + 1);
  }
  uint64_t number = batch.first_number;
  for (const Record& record : batch.records) {
    if (number++ <= last) {
      continue;
    }
    ++last;
    ++replay.records;
    try {
      parts.store.transact([&](Transaction& tx) { apply_record(tx, parts.super, record); });
    } catch (const Error& error) {
      replay.problems.push_back(fmt::format("cannot {}: {}", describe(record), error.what()));
      replay.outdated.push_back(std::visit(SubjectOfRecord{}, record.operation));
    }
  }
  ++replay.commits;
}

}  // namespace

Replay replay_journal(Parts& parts, const JournalHome& home) {
  const CheckpointRecord checkpoint =
      parts.store.transact([&](const Transaction& tx) { return tx.state(); });
  Replay replay;
  if (!home.problem().empty()) {
    replay.problems.push_back(home.problem());
    return replay;
  }
  if (checkpoint.clean != 0) {
    return replay;
  }
  journal::JournalScan scan =
      journal::scan_journal(home.device(), home.region(), checkpoint.journal_position());
  prefetch_for(parts, scan);
  uint64_t last = checkpoint.last_record;
  for (journal::RecoveredCommit& commit : scan.commits) {
    try {
      replay_commit(parts, commit, last, replay);
    } catch (const Error& error) {
      replay.problems.push_back(
          fmt::format("journal commit {} is malformed: {}", commit.sequence, error.what()));
      break;
    }
    commit.payload = std::vector<std::byte>();
  }
  parts.stream.start_after(last);
  if (scan.stranded_commits > 0) {
    replay.problems.push_back(
        fmt::format("a journal commit is damaged, and {} later ones cannot be replayed",
                    scan.stranded_commits));
  } else if (scan.too_much_unreadable) {
    replay.problems.push_back(
        fmt::format("{} sectors of the journal cannot be read, and may hold its last commits",
                    scan.unreadable_sectors));
  }
  replay.unreadable = std::move(scan.unreadable);
  return replay;
}

std::string describe_unreadable(const Replay& replay) {
  uint64_t sectors = 0;
  for (const journal::UnreadableExtent& unreadable : replay.unreadable) {
    sectors += unreadable.extent.sectors;
  }
  return fmt::format("unreadable sectors in the journal, such as a power cut leaves: {}", sectors);
}

}  // namespace tracklfs::lfs
