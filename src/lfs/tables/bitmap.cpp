#include "lfs/tables/bitmap.hpp"

#include <bit>

namespace tracklfs::lfs {
namespace {

constexpr uint64_t kBitsPerBlock = kBlockBytes * 8;
constexpr uint64_t kBitsPerWord = 64;
using Words = std::array<le64, kBitsPerBlock / kBitsPerWord>;

BlockIndex block_of_bit(InodeNumber number) {
  return {number.value / kBitsPerBlock};
}

// The first bit at or after `from` that is `wanted`, or kBitsPerBlock.
uint64_t find_bit(const Block& block, uint64_t from, bool wanted) {
  const auto& words = view_as<Words>(block);
  for (; from < kBitsPerBlock; from = round_up(from + 1, kBitsPerWord)) {
    const uint64_t word = words[from / kBitsPerWord];
    if (const uint64_t rest = (wanted ? word : ~word) >> from % kBitsPerWord; rest != 0) {
      return from + std::countr_zero(rest);
    }
  }
  return kBitsPerBlock;
}

}  // namespace

bool BitmapReader::contains(InodeNumber number) const {
  const Block* block = tree_.read(block_of_bit(number));
  const uint64_t bit = number.value % kBitsPerBlock;
  return block != nullptr &&
         (view_as<Words>(*block)[bit / kBitsPerWord] >> bit % kBitsPerWord & 1) != 0;
}

void set_bit(Transaction& tx, WideRoot& bitmap, InodeNumber number, bool member) {
  TreeWriter tree(tx, bitmap);
  Block& block = tree.edit(block_of_bit(number));
  const uint64_t bit = number.value % kBitsPerBlock;
  le64& word = tx.change(edit_as<Words>(block)[bit / kBitsPerWord]);
  const uint64_t mask = uint64_t{1} << bit % kBitsPerWord;
  word = member ? word | mask : word & ~mask;
  if (word == 0 && all_zero(block)) {
    tree.erase(block_of_bit(number));
  }
}

std::optional<InodeNumber> BitmapReader::next_member(InodeNumber from) const {
  while (const std::optional<BlockIndex> index = tree_.next_present(block_of_bit(from))) {
    const InodeNumber base{index->value * kBitsPerBlock};
    const Block* block = tree_.read(*index);
    const uint64_t bit = block != nullptr ? find_bit(*block, std::max(from, base) - base, true) : 0;
    if (bit < kBitsPerBlock) {
      return std::max(from, base + bit);
    }
    from = base + kBitsPerBlock;
  }
  return std::nullopt;
}

InodeNumber BitmapReader::next_absent(InodeNumber from) const {
  while (const Block* block = tree_.read(block_of_bit(from))) {
    const uint64_t bit = find_bit(*block, from.value % kBitsPerBlock, false);
    from = {round_down(from.value, kBitsPerBlock) + bit};
    if (bit < kBitsPerBlock) {
      break;
    }
  }
  return from;
}

}  // namespace tracklfs::lfs
