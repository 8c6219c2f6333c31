#include "check/node_guesser.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "base/crc32c.hpp"

namespace tracklfs::check {
namespace {

struct GuessedSlot {
  lfs::Branch entry{};  // at level 1, it counts one block unless it is a hole
  bool birth_is_known = true;

  bool operator==(const GuessedSlot& other) const {
    return entry.pointer == other.entry.pointer && birth_is_known == other.birth_is_known;
  }
};
using Guess = std::vector<GuessedSlot>;

lfs::Block encode_guess(const Guess& guess) {
  lfs::Block block{};
  const size_t stride = block.size() / guess.size();
  for (size_t slot = 0; slot < guess.size(); ++slot) {
    copy_bytes(std::span(block).subspan(slot * stride), bytes_of(guess[slot].entry).first(stride));
  }
  return block;
}

uint64_t blocks_in(const Guess& guess) {
  uint64_t blocks = 0;
  for (const GuessedSlot& slot : guess) {
    blocks += slot.entry.blocks;
  }
  return blocks;
}

// Before a crash, a segment may have taken blocks that never came to count. They lie at its end.
struct Abandoned {
  Sector segment;
  Sector from;

  bool includes(const Candidate& block) const {
    return block.segment == segment && block.partial >= from;
  }
  auto operator<=>(const Abandoned&) const = default;
};

Guess newest_candidates(const NodeEvidence& evidence, Abandoned abandoned = {}) {
  Guess guess(evidence.slots.size());
  for (size_t slot = 0; slot < guess.size(); ++slot) {
    const auto newest = std::ranges::find_if(
        evidence.slots[slot], [&](const Candidate& block) { return !abandoned.includes(block); });
    if (newest != evidence.slots[slot].end()) {
      guess[slot] = {newest->entry, !evidence.indexes_data};
    }
  }
  return guess;
}

// Tries guesses, the likeliest first, and keeps the one that is right.
class NodeGuesser {
 public:
  NodeGuesser(const NodeEvidence& evidence, const lfs::Branch& parent)
      : evidence_(evidence), parent_(parent) {}

  std::optional<lfs::Block> run() {
    const std::vector<Guess> bases = guesses_from(newest_candidates(evidence_));
    const auto as_it_is = [this](const Guess& guess) { return is_right(guess); };
    const auto with_births = [this](const Guess& guess) { return vary_births(guess); };
    if (!any_with_right_count(bases, as_it_is) && !try_without_abandoned(as_it_is) &&
        !try_other_orders(as_it_is) && !any_with_right_count(bases, with_births)) {
      try_other_orders(with_births);
    }
    return found_;
  }

 private:
  // True ends the search.
  using Attempt = std::function<bool(const Guess&)>;

  // Each guess has one chance in 2^32 of passing though it is wrong.
  static constexpr uint64_t kMaxGuesses = uint64_t{1} << 16;

  bool is_right(const Guess& guess) {
    const lfs::Block block = encode_guess(guess);
    if (crc32c(block) == parent_.pointer.checksum) {
      found_ = block;
    }
    return found_ || ++guesses_ == kMaxGuesses;
  }

  std::vector<Guess> guesses_from(const Guess& newest) const {
    std::vector<Guess> guesses{newest};
    for (const EarlierNode& earlier : evidence_.earlier) {
      for (const bool keep_unlisted : {true, false}) {
        if (Guess guess = on_top_of(earlier, newest, keep_unlisted);
            std::ranges::count(guesses, guess) == 0) {
          guesses.push_back(std::move(guess));
        }
      }
    }
    return guesses;
  }

  // An earlier version of the node knows what no summary tells: births, reservations, and the
  // checksums of blocks that are damaged themselves. Where it has a block that no summary lists,
  // either that summary is lost or the block is gone.
  Guess on_top_of(const EarlierNode& earlier, Guess guess, bool keep_unlisted) const {
    const lfs::Entries entries{earlier.block, evidence_.level - 1};
    for (size_t slot = 0; slot < guess.size(); ++slot) {
      const lfs::Pointer& old = entries.pointer(slot);
      lfs::Pointer& pointer = guess[slot].entry.pointer;
      const auto candidate = std::ranges::find(
          evidence_.slots[slot], pointer, [](const Candidate& each) { return each.entry.pointer; });
      const bool is_listed = candidate != evidence_.slots[slot].end();
      if (is_listed && candidate->written > earlier.written) {
        if (evidence_.indexes_data && old.is_stored() && old.checksum == pointer.checksum) {
          pointer.birth = old.birth;
          guess[slot].birth_is_known = true;
        }
      } else if (is_listed || keep_unlisted || !old.is_stored()) {
        guess[slot] = {entries.level > 0 ? entries.branch(slot)
                                         : lfs::Branch{old, old.is_hole() ? 0U : 1U}};
      }
    }
    return guess;
  }

  bool any_with_right_count(std::span<const Guess> guesses, const Attempt& attempt) {
    return std::ranges::any_of(guesses, [&](const Guess& guess) {
      return blocks_in(guess) == parent_.blocks ? attempt(guess) : vary_a_run(guess, attempt);
    });
  }

  // Punching a hole and reserving space write no block, and change a run of slots.
  bool vary_a_run(const Guess& base, const Attempt& attempt) {
    const uint64_t blocks = blocks_in(base);
    const bool punching = blocks > parent_.blocks;
    if (!punching && !evidence_.indexes_data) {
      return false;
    }
    const GuessedSlot changed =
        punching ? GuessedSlot{} : GuessedSlot{{lfs::Pointer::reserved(), 1}};
    const auto is_changed = [&](size_t slot) {
      return base[slot].entry.pointer.is_hole() != punching;
    };
    for (size_t first = 0; first < base.size(); ++first) {
      if (!is_changed(first)) {
        continue;
      }
      Guess guess = base;
      uint64_t count = blocks;
      for (size_t slot = first; slot < base.size() && count != parent_.blocks; ++slot) {
        if (is_changed(slot)) {
          count += changed.entry.blocks - std::exchange(guess[slot], changed).entry.blocks;
        }
      }
      if (count == parent_.blocks && attempt(guess)) {
        return true;
      }
    }
    return false;
  }

  bool try_without_abandoned(const Attempt& attempt) {
    std::set<Abandoned> ends;
    for (const std::vector<Candidate>& candidates : evidence_.slots) {
      for (const Candidate& block : candidates) {
        ends.insert({block.segment, block.partial});
      }
    }
    return std::ranges::any_of(ends, [&](Abandoned end) {
      return try_with_history(newest_candidates(evidence_, end), attempt);
    });
  }

  // Several log heads are open at once, so within a generation the order of two versions is in
  // doubt.
  bool try_other_orders(const Attempt& attempt) {
    static constexpr size_t kMaxOrders = 1024;
    std::vector<Guess> orders{newest_candidates(evidence_)};
    for (size_t slot = 0; slot < evidence_.slots.size(); ++slot) {
      const std::vector<Candidate>& candidates = evidence_.slots[slot];
      const size_t so_far = orders.size();
      for (size_t other = 1;
           other < candidates.size() && candidates[other].written == candidates[0].written;
           ++other) {
        for (size_t order = 0; order < so_far && orders.size() < kMaxOrders; ++order) {
          orders.push_back(orders[order]);
          orders.back()[slot].entry = candidates[other].entry;
          if (try_with_history(orders.back(), attempt)) {
            return true;
          }
        }
      }
    }
    return false;
  }

  bool try_with_history(const Guess& newest, const Attempt& attempt) {
    return std::ranges::any_of(guesses_from(newest), [&](const Guess& guess) {
      return blocks_in(guess) == parent_.blocks && attempt(guess);
    });
  }

  // Data that has been moved was born before it was written. Neighbours mostly share their birth.
  bool vary_births(const Guess& base) {
    std::set<lfs::Generation, std::greater<>> bounds;
    for (const GuessedSlot& slot : base) {
      if (!slot.birth_is_known) {
        bounds.insert(slot.entry.pointer.birth);
      }
    }
    if (bounds.empty()) {
      return false;
    }
    const lfs::Generation least = *bounds.rbegin();
    // Those written by `bound` were born together, and the others have not been moved.
    for (const lfs::Generation bound : bounds) {
      for (lfs::Generation birth = least; birth > 0; --birth) {
        if (is_right(born_in(base, birth, bound, base.size()))) {
          return true;
        }
      }
    }
    // Or a checkpoint came while they were being written.
    for (lfs::Generation birth = least; birth > 0; --birth) {
      for (size_t split = 1; split < base.size(); ++split) {
        if (!base[split].birth_is_known && is_right(born_in(base, birth, *bounds.begin(), split))) {
          return true;
        }
      }
    }
    return false;
  }

  // The slots from `split` on are born one generation later.
  static Guess born_in(Guess guess, lfs::Generation birth, lfs::Generation bound, size_t split) {
    for (size_t slot = 0; slot < guess.size(); ++slot) {
      if (lfs::Pointer& pointer = guess[slot].entry.pointer;
          !guess[slot].birth_is_known && pointer.birth <= bound) {
        pointer.birth = slot < split ? birth : birth + 1;
      }
    }
    return guess;
  }

  const NodeEvidence& evidence_;
  const lfs::Branch& parent_;
  uint64_t guesses_ = 0;
  std::optional<lfs::Block> found_;
};

}  // namespace

lfs::Block likeliest_node(const NodeEvidence& evidence) {
  return encode_guess(newest_candidates(evidence));
}

std::optional<lfs::Block> guess_node(const NodeEvidence& evidence, const lfs::Branch& parent) {
  return NodeGuesser(evidence, parent).run();
}

}  // namespace tracklfs::check
