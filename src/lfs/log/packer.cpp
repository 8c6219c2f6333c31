#include "lfs/log/packer.hpp"

#include <algorithm>
#include <latch>

#include "lfs/store/tree.hpp"

namespace tracklfs::lfs {

// Dirty neighbours within one cluster's span, and what became of them.
struct DirtyRun {
  Compression setting;
  BlockIndex first;
  std::vector<Pointer> names;
  std::vector<BlockRef> blocks;
  std::vector<Cluster> clusters;
};

namespace {

// Light writers go on during a flush. Each round has less to do, and the last leaves next to none.
constexpr unsigned kMaxRoundsOfFlush = 6;

template <typename Visit>
void visit_dirty_leaves(const Transaction& tx, Entries entries, BlockIndex base,
                        const Visit& visit) {
  for (size_t slot = 0, size = entries.size(); slot < size; ++slot) {
    const Pointer& pointer = entries.pointer(slot);
    if (!pointer.is_dirty() || !tx.dirty().holds(pointer)) {
      continue;
    }
    const BlockIndex index = base + slot * entries.blocks_each();
    if (entries.level > 0) {
      visit_dirty_leaves(tx, {tx.read(pointer), entries.level - 1}, index, visit);
    } else {
      visit(pointer, index);
    }
  }
}

void add_dirty_runs(const Transaction& tx, const Inode& inode, Compression setting,
                    std::vector<DirtyRun>& runs) {
  if (!inode.is_file() || !setting.is_on()) {
    return;
  }
  std::optional<BlockIndex> next;
  const auto add = [&](const Pointer& pointer, BlockIndex index) {
    const DirtyBlock& dirty = tx.dirty().at(pointer);
    if (dirty.examined) {
      return;
    }
    if (next != index || index.value % kClusterBlocks == 0) {
      runs.push_back({setting, index});
    }
    runs.back().names.push_back(pointer);
    runs.back().blocks.push_back(dirty.block);
    next = index + 1;
  };
  visit_dirty_leaves(tx, Root(inode.contents).entries(), {}, add);
}

// A block that has been overwritten meanwhile has another name.
void hand_over(DirtyBlocks& dirty, const DirtyRun& run) {
  for (const Pointer& name : run.names) {
    dirty.note_examined(name, nullptr);
  }
  for (const Cluster& cluster : run.clusters) {
    const auto shared = std::make_shared<const Cluster>(cluster);
    for (size_t block = 0; block < run.names.size(); ++block) {
      if (cluster.unpacked->at(run.first + block)) {
        dirty.note_examined(run.names[block], shared);
      }
    }
  }
}

}  // namespace

struct Packer::Round {
  Round(std::vector<DirtyRun> its_runs, uint64_t its_max_sectors)
      : runs(std::move(its_runs)),
        max_sectors(its_max_sectors),
        unfinished(static_cast<ptrdiff_t>(runs.size())) {}

  std::vector<DirtyRun> runs;
  const uint64_t max_sectors;
  std::atomic<size_t> next = 0;
  std::latch unfinished;
};

bool Packer::is_in_use() {
  return store_.transact([&](const Transaction&) { return shape_.has_compression(); });
}

// Only dirty blocks lead to dirty ones, so this never misses.
std::shared_ptr<Packer::Round> Packer::gather(const Scope& scope) {
  return store_.transact([&](const Transaction& tx) -> std::shared_ptr<Round> {
    if (!shape_.has_compression() || tx.dirty().count(Content::kData) == 0) {
      return nullptr;
    }
    std::vector<DirtyRun> runs;
    const auto add_files_of = [&](const Pointer& holder, BlockIndex index) {
      InodeNumber number{index.value * kInodesPerBlock};
      for (const Inode& inode : view_as<std::array<Inode, kInodesPerBlock>>(tx.read(holder))) {
        if (!scope.file || number == *scope.file) {
          Compression setting = placer_.compression_of(tx, inode);
          setting.level = std::min(setting.level, scope.max_level);
          add_dirty_runs(tx, inode, setting, runs);
        }
        ++number;
      }
    };
    visit_dirty_leaves(tx, Root(tx.live().inode_table).entries(), {}, add_files_of);
    return runs.empty() ? nullptr
                        : std::make_shared<Round>(std::move(runs), space_.max_cluster_sectors(tx));
  });
}

bool Packer::work_on(Round& round) {
  Compressor compressor;
  bool worked = false;
  for (size_t next = round.next++; next < round.runs.size(); next = round.next++) {
    if (!std::exchange(worked, true) && next + 1 < round.runs.size()) {
      helpers_.ring();  // each that wakes calls another
    }
    DirtyRun& run = round.runs[next];
    try {
      run.clusters = compressor.compress(run.setting, run.first, run.blocks, round.max_sectors);
    } catch (const std::bad_alloc&) {
      run.clusters.clear();  // the blocks are stored as they are
    }
    round.unfinished.count_down();
  }
  return worked;
}

bool Packer::run_round(const Scope& scope) {
  const std::shared_ptr<Round> round = gather(scope);
  if (!round) {
    return false;
  }
  const auto publish = [this](const std::shared_ptr<Round>& current) {
    const std::lock_guard lock(mutex_);
    round_ = current;
  };
  publish(round);
  work_on(*round);
  publish(nullptr);
  round->unfinished.wait();
  store_.transact([&](Irreversible& tx) {
    for (const DirtyRun& run : round->runs) {
      hand_over(tx.edit_dirty(), run);
    }
  });
  return true;
}

bool Packer::help() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Round> round = round_;
  lock.unlock();
  return round && work_on(*round);
}

void Packer::pack() {
  if (std::unique_lock leading(leading_, std::try_to_lock); leading) {
    run_round(Scope::all());
  } else {
    help();
    leading.lock();
  }
}

void Packer::place_everything() {
  const Flush flush(*this);
  store_.transact([&](Irreversible& tx) { placer_.place_all_data(tx); });
}

void Packer::wait_for_flushes() const {
  for (unsigned flushes = flushes_; flushes > 0; flushes = flushes_) {
    flushes_.wait(flushes);
  }
}

Packer::Flush::Flush(Packer& packer, Scope scope)
    : packer_(packer), scope_(scope), active_(packer.is_in_use()) {
  if (!active_) {
    return;
  }
  ++packer_.flushes_;
  try {
    catch_up();
  } catch (const std::bad_alloc&) {
    return;  // the blocks are stored as they are
  }
}

Packer::Flush::~Flush() {
  if (active_) {
    --packer_.flushes_;
    packer_.flushes_.notify_all();
  }
}

void Packer::Flush::catch_up() const {
  for (unsigned rounds = 0; active_ && rounds < kMaxRoundsOfFlush; ++rounds) {
    std::unique_lock leading(packer_.leading_, std::try_to_lock);
    if (!leading) {
      if (!packer_.gather(scope_)) {
        return;  // that round is for other files
      }
      packer_.help();
      leading.lock();
    }
    if (!packer_.run_round(scope_)) {
      return;
    }
  }
}

}  // namespace tracklfs::lfs
