#include "crash_simulator/model.hpp"

#include <algorithm>

#include "base/crc32c.hpp"

namespace tracklfs::test {
namespace {

using ModelBlockRef = std::shared_ptr<const ModelBlock>;

const ModelBlockRef& zero_block() {
  static const ModelBlockRef kZeros = std::make_shared<ModelBlock>();
  return kZeros;
}

ModelBlockRef patched(const ModelBlockRef& block, uint64_t offset, Bytes bytes) {
  auto copy = std::make_shared<ModelBlock>(*block);
  copy_bytes(MutableBytes(copy->bytes).subspan(offset), bytes);
  copy->digest = digest_of(copy->bytes);
  return copy;
}

// The block with zeros in [offset, end) of its file.
ModelBlockRef zeroed(const ModelBlockRef& block, BlockIndex index, uint64_t offset, uint64_t end) {
  const uint64_t from = std::max(offset, byte_offset(index));
  const uint64_t to = std::min(end, byte_offset(index + 1));
  if (from >= to) {
    return block;
  }
  return to - from == kBlockBytes
             ? zero_block()
             : patched(block, from % kBlockBytes, Bytes(zero_block()->bytes).first(to - from));
}

ModelBlockRef version_seen(const ModelContents::Versions& versions, BlockIndex index, uint64_t size,
                           const std::map<BlockIndex, uint32_t>& digests) {
  const auto seen = digests.find(index);
  for (const ModelBlockRef& version : versions) {
    ModelBlockRef cut = zeroed(version, index, size, UINT64_MAX);
    if (cut->digest == (seen == digests.end() ? 0 : seen->second)) {
      return cut;
    }
  }
  return nullptr;
}

template <typename T>
T& unshare(std::shared_ptr<T>& shared) {
  if (shared.use_count() > 1) {
    shared = std::make_shared<T>(*shared);
  }
  return *shared;
}

bool is_under(const std::string& path, const std::string& top) {
  return path.starts_with(top) && (path.size() == top.size() || path[top.size()] == '/');
}

}  // namespace

uint32_t digest_of(Bytes block) {
  return all_zero(block) ? 0 : digest_from(crc32c(block));
}

void ModelContents::write(uint64_t offset, Bytes data) {
  size_ = std::max(size_, offset + data.size());
  durable_ = false;
  while (!data.empty()) {
    const size_t length = std::min(data.size(), kBlockBytes - offset % kBlockBytes);
    Versions& versions = blocks_.try_emplace(block_at(offset), 1, zero_block()).first->second;
    versions.push_back(patched(versions.back(), offset % kBlockBytes, data.first(length)));
    data = data.subspan(length);
    offset += length;
  }
}

bool ModelContents::splits_unsynced_block(uint64_t offset) const {
  const auto block = blocks_.find(block_at(offset));
  return offset % kBlockBytes != 0 && offset < size_ && block != blocks_.end() &&
         block->second.size() > 1;
}

void ModelContents::zero(uint64_t offset, uint64_t end) {
  auto block = blocks_.lower_bound(block_at(offset));
  while (block != blocks_.end() && byte_offset(block->first) < end) {
    const BlockIndex index = block->first;
    Versions& versions = block->second;
    ModelBlockRef current = zeroed(versions.back(), index, offset, end);
    versions.pop_back();
    std::erase_if(versions, [&](const ModelBlockRef& version) {
      return zeroed(version, index, offset, end)->digest != version->digest;
    });
    versions.push_back(std::move(current));
    const bool gone = std::ranges::all_of(
        versions, [](const ModelBlockRef& version) { return version->digest == 0; });
    block = gone ? blocks_.erase(block) : std::next(block);
  }
}

void ModelContents::resize(uint64_t size) {
  zero(size, UINT64_MAX);
  size_ = size;
  min_size_ = size;
}

void ModelContents::extend(uint64_t size) {
  size_ = std::max(size_, size);
  min_size_ = std::max(min_size_, size);
}

void ModelContents::make_durable() {
  for (auto& [index, versions] : blocks_) {
    versions.erase(versions.begin(), versions.end() - 1);
  }
  min_size_ = size_;
  durable_ = true;
}

std::string ModelContents::mismatch(uint64_t size,
                                    const std::map<BlockIndex, uint32_t>& digests) const {
  if (size < min_size_ || size > size_) {
    return fmt::format("the size is {}, and not from {} to {}", size, min_size_, size_);
  }
  for (const auto& [index, digest] : digests) {
    if (!blocks_.contains(index)) {
      return fmt::format("block {} should be zeros", index.value);
    }
  }
  for (const auto& [index, versions] : blocks_) {
    const auto seen = digests.find(index);
    const bool is_current = seen != digests.end() && seen->second == versions.back()->digest &&
                            byte_offset(index + 1) <= size;
    if (!is_current && !version_seen(versions, index, size, digests)) {
      return fmt::format("block {} is {}none of the {} versions that it may be", index.value,
                         seen == digests.end() ? "zeros, which is " : "", versions.size());
    }
  }
  return "";
}

void ModelContents::adopt(uint64_t size, const std::map<BlockIndex, uint32_t>& digests) {
  for (auto& [index, versions] : blocks_) {
    versions = {version_seen(versions, index, size, digests)};
  }
  resize(size);
  durable_ = true;
}

Model::Model() {
  link("", add({.mode = S_IFDIR | 0755}));
}

ModelNode& Model::edit(Id id) {
  return unshare(nodes_.at(id));
}

Model::Names& Model::edit_names() {
  return unshare(names_);
}

Model::Id Model::add(ModelNode node) {
  nodes_.push_back(std::make_shared<ModelNode>(std::move(node)));
  return nodes_.size() - 1;
}

bool Model::is_directory(const std::string& path) const {
  return S_ISDIR(node(names().at(path)).mode);
}

bool Model::has_children(const std::string& path) const {
  const auto next = names().lower_bound(path + "/");
  return next != names().end() && is_under(next->first, path);
}

void Model::rename(const std::string& from, const std::string& to, bool exchange) {
  Names moved;
  for (const auto& [path, id] : names()) {
    if (is_under(path, from)) {
      moved[to + path.substr(from.size())] = id;
    } else if (!is_under(path, to)) {
      moved[path] = id;
    } else if (exchange) {
      moved[from + path.substr(to.size())] = id;
    }
  }
  names_ = std::make_shared<Names>(std::move(moved));
}

void Model::make_all_durable() {
  for (Id id = 0; id < nodes_.size(); ++id) {
    if (nodes_[id] && !node(id).contents.is_durable()) {
      edit(id).contents.make_durable();
    }
  }
}

std::string Model::mismatch(const Sightings& seen) const {
  std::vector<uint32_t> links(nodes_.size());
  for (const auto& [path, id] : names()) {
    if (!seen.contains(path)) {
      return path + " is missing";
    }
    links[id] += S_ISDIR(node(id).mode) ? 2 : 1;
    if (S_ISDIR(node(id).mode) && !path.empty()) {
      ++links[names().at(path.substr(0, path.rfind('/')))];
    }
  }
  for (const auto& [path, sighting] : seen) {
    if (!names().contains(path)) {
      return path + " should not be there";
    }
    const ModelNode& wanted = node(names().at(path));
    const Stat& stat = sighting.stat;
    if (stat.mode != wanted.mode || stat.uid != wanted.uid ||
        stat.links != links[names().at(path)] || sighting.symlink_target != wanted.symlink_target ||
        sighting.xattrs != wanted.xattrs) {
      return path + " has other attributes";
    }
  }
  for (const auto& [path, sighting] : seen) {
    if (S_ISREG(sighting.stat.mode)) {
      const std::string wrong =
          node(names().at(path)).contents.mismatch(sighting.stat.size, sighting.digests);
      if (!wrong.empty()) {
        return fmt::format("{}: {}", path, wrong);
      }
    }
  }
  return "";
}

void Model::adopt(const Sightings& seen) {
  std::vector<std::shared_ptr<ModelNode>> named(nodes_.size());
  for (const auto& [path, id] : names()) {
    const Sighting& sighting = seen.at(path);
    if (S_ISREG(sighting.stat.mode) && !named[id]) {
      edit(id).contents.adopt(sighting.stat.size, sighting.digests);
    }
    named[id] = nodes_[id];
  }
  nodes_ = std::move(named);
}

}  // namespace tracklfs::test
