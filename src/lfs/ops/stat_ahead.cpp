#include "lfs/ops/stat_ahead.hpp"

#include <algorithm>

#include "lfs/tables/directory.hpp"
#include "lfs/tables/inode_table.hpp"

namespace tracklfs::lfs {
namespace {

// A smaller directory is listed in a request or two.
constexpr uint64_t kFewestEntriesAhead = 512;
constexpr uint64_t kInodeBlocksAtOnce = 128;
// So many tell how much memory the rest will take.
constexpr uint64_t kSampledInodes = 128;

}  // namespace

uint64_t StatAhead::budget_for(const Transaction& tx, InodeNumber directory) const {
  const uint64_t cached = parts_.limits.block_cache_bytes;
  if (InodeReader(tx).get(directory).size < kFewestEntriesAhead ||
      tx.totals().inodes * sizeof(Inode) <= (cached + parts_.options.idle_cache_bytes) / 2) {
    return 0;
  }
  const uint64_t dirty = tx.dirty().count() * kBlockBytes;
  return dirty < cached / 2 ? cached * 3 / 4 - dirty : 0;
}

void StatAhead::advance(InodeNumber directory, uint64_t key) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) {
    return;
  }
  const bool goes_on = directory == directory_ && key >= key_;
  if (goes_on && key < end_key_) {
    key_ = key;
    return;
  }
  try {
    const uint64_t budget = parts_.store.transact([&](const Transaction& tx) {
      return goes_on || tx.listed_inodes().empty() ? budget_for(tx, directory) : 0;
    });
    if (budget > 0) {
      directory_ = directory;
      key_ = key;
      if (!fetch(budget, true)) {
        fetch(budget, false);
      }
    }
  } catch (const Error&) {
    end_key_ = UINT64_MAX;
  }
  parts_.store.transact([](const Transaction& tx) {
    if (tx.listed_inodes().empty()) {
      tx.listed_inodes().reset();  // what was set aside for them
    }
  });
}

void StatAhead::finish(InodeNumber directory) {
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && directory == directory_) {
    directory_ = {};
    parts_.store.transact([](const Transaction& tx) { tx.listed_inodes().reset(); });
  }
}

bool StatAhead::fetch(uint64_t budget_bytes, bool may_give_up) {
  const uint64_t wanted = parts_.store.transact([&](const Transaction& tx) {
    const uint64_t entries = InodeReader(tx).get(directory_).size;
    const uint64_t fitting = std::min(entries, budget_bytes / bytes_per_inode_);
    tx.listed_inodes().reset(fitting * bytes_per_inode_);
    return fitting;
  });
  Numbers numbers = next_inodes(wanted);
  while (!numbers.empty()) {
    copy_some(numbers);
    const auto [count, bytes] = parts_.store.transact([](const Transaction& tx) {
      return std::pair(tx.listed_inodes().count(), tx.listed_inodes().used_bytes());
    });
    if (count < kSampledInodes) {
      continue;
    }
    bytes_per_inode_ = bytes / count + bytes / count / 16 + 1;
    if (std::exchange(may_give_up, false) && bytes * wanted / count > budget_bytes) {
      return false;
    }
    if (bytes >= budget_bytes) {
      break;
    }
  }
  return true;
}

StatAhead::Numbers StatAhead::next_inodes(size_t wanted) {
  Numbers numbers;
  const auto read_bucket = [&](const Transaction& tx) {
    const DirectoryReader reader(tx, InodeReader(tx).get(directory_), parts_.super.hash_seed);
    const auto entries = reader.read_on(end_key_);
    for (const BucketEntry& entry : entries.value_or(std::vector<BucketEntry>())) {
      numbers.push_back(in_snapshot(snapshot_of(directory_), entry.inode));
    }
    return entries.has_value();
  };
  for (end_key_ = key_; numbers.size() < wanted;) {
    if (!parts_.store.transact(read_bucket)) {
      end_key_ = UINT64_MAX;
      break;
    }
  }
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());
  return numbers;
}

// Reads the blocks of the first inodes together, and takes those off `numbers`.
void StatAhead::copy_some(Numbers& numbers) {
  const uint64_t most_blocks =
      std::min(kInodeBlocksAtOnce, parts_.limits.block_cache_bytes / kBlockBytes / 8);
  size_t left = 0;  // of those whose blocks have been asked for
  parts_.store.transact([&](const Transaction& tx) {
    const InodeReader table(tx);
    if (left == 0) {
      Miss miss;
      size_t count = 0;
      Pointer previous{};
      for (uint64_t blocks = 0; count < numbers.size() && blocks < most_blocks; ++count) {
        const Pointer holder = table.holder_of(numbers[count]);
        if (std::exchange(previous, holder) != holder) {
          ++blocks;
          if (const Location place = tx.locate(holder); place != Location{} && !tx.find(place)) {
            miss.blocks.push_back(place);
          }
        }
      }
      left = count;
      if (!miss.blocks.empty()) {
        throw Miss(std::move(miss));
      }
    }
    for (; left > 0; --left, numbers.pop_front()) {
      const Pointer holder = table.holder_of(numbers.front());
      if (holder.is_stored() && tx.find(holder)) {
        if (const Inode* inode = table.find(numbers.front())) {
          tx.listed_inodes().add(numbers.front(), holder, *inode);
        }
      }
    }
  });
}

}  // namespace tracklfs::lfs
