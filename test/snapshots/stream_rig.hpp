#pragma once

#include "snapshots/tree_model.hpp"

namespace tracklfs::test {

inline std::string send_stream(TestVolume& disk, std::string_view name,
                               const std::optional<std::string>& since = {},
                               StreamForm form = StreamForm::kAsStored) {
  std::string stream;
  disk->streams().send(name, since, [&](Bytes bytes) { stream += as_text(bytes); }, {}, form);
  return stream;
}

// In pieces of awkward sizes, as from a pipe.
inline StreamSource source_of(std::string_view stream) {
  return [stream](MutableBytes out) mutable {
    const size_t count = std::min({out.size(), stream.size(), size_t{70'001}});
    copy_bytes(out, text_bytes(stream.substr(0, count)));
    stream.remove_prefix(count);
    return count;
  };
}

inline void receive_stream(TestVolume& disk, std::string_view stream) {
  disk->streams().receive(source_of(stream));
}

}  // namespace tracklfs::test
