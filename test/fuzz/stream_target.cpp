#include "fuzz/stream_target.hpp"

#include "specimen/specimen.hpp"

namespace tracklfs::test {
namespace {

StreamSource source_reading(std::string_view stream) {
  return [stream](MutableBytes out) mutable {
    const std::string_view part = stream.substr(0, out.size());
    copy_bytes(out, text_bytes(part));
    stream.remove_prefix(part.size());
    return part.size();
  };
}

// A volume with one snapshot, and a stream of every kind of frame that builds on it.
struct StreamSpecimen {
  StreamSpecimen() {
    VirtualClock clock;
    format_volume(image, clock, {.seed = 1});
    std::optional<Volume> volume(std::in_place, image, clock, VolumeOptions{.seed = 1});
    const auto create = [&](InodeNumber directory, const char* name, const NewInode& inode) {
      const InodeNumber number = volume->names().create(directory, name, inode).inode;
      volume->inodes().forget(number, 1);
      return number;
    };
    const InodeNumber folder = create(kRootInode, "folder", {.mode = S_IFDIR});
    const InodeNumber file = create(folder, "file", {.mode = S_IFREG});
    create(folder, "doomed", {.mode = S_IFDIR});
    volume->files().write(file, 0, text_bytes(std::string(12 * kBlockBytes, 'a')));
    volume->snapshots().create({.name = "base", .identity = Uuid{1}});
    volume->close();

    MemoryDevice source(image);
    volume.emplace(source, clock, VolumeOptions{.seed = 1});
    volume->names().remove_directory(folder, "doomed");
    volume->files().punch_hole(file, 0, 2 * kBlockBytes);
    volume->files().reserve(file, kMiB, kBlockBytes, true);
    volume->files().write(file, kBlockBytes, text_bytes("new"));
    volume->inodes().change(file, {.xattrs = {{"user.name", "value"}}});
    create(create(folder, "inner", {.mode = S_IFDIR}), "link",
           {.mode = S_IFLNK, .symlink_target = "there"});
    for (const auto method : {Compression::Method::kLz4, Compression::Method::kZstd}) {
      const InodeNumber text =
          create(folder, format_compression({method}).c_str(), {.mode = S_IFREG});
      volume->inodes().set_compression(text, {method});
      volume->files().write(text, kBlockBytes, text_bytes(std::string(10'000, 't')));
    }
    volume->snapshots().create({.name = "next", .identity = Uuid{2}});
    volume->streams().send("next", "base", [&](Bytes bytes) { stream += as_text(bytes); });
  }

  MemoryDevice image{kMinVolumeBytes};
  std::string stream;
};

const StreamSpecimen& stream_specimen() {
  static const StreamSpecimen kSpecimen;
  return kSpecimen;
}

std::string stream_of_frames(Bytes frames) {
  std::string stream;
  const StreamSink sink = [&](Bytes bytes) { stream += as_text(bytes); };
  FrameWriter writer(sink);
  writer.write(FrameType::kBegin,
               bytes_of(BeginFrame{.identity = {2}, .base_identity = {1}, .name = {'n'}}));
  while (frames.size() >= 3) {
    const size_t length = std::min<size_t>(view_as<le16>(frames.subspan(1)), frames.size() - 3);
    writer.write(static_cast<FrameType>(frames[0]), frames.subspan(3, length));
    frames = frames.subspan(3 + length);
  }
  writer.write(FrameType::kEnd, {});
  writer.flush();
  return stream;
}

}  // namespace

std::vector<std::string> stream_seeds() {
  const StreamSource source = source_reading(stream_specimen().stream);
  FrameReader reader(source);
  reader.next();
  std::string frames(1, '\1');
  for (FrameType type = reader.next(); type != FrameType::kEnd; type = reader.next()) {
    frames += static_cast<char>(type);
    frames += as_text(bytes_of(le16(static_cast<uint16_t>(reader.rest().size()))));
    frames += as_text(reader.rest());
  }
  return {frames, '\0' + stream_specimen().stream};
}

void fuzz_stream(Bytes input) {
  if (input.empty()) {
    return;
  }
  const std::string stream = input[0] == std::byte{0} ? std::string(as_text(input.subspan(1)))
                                                      : stream_of_frames(input.subspan(1));
  MemoryDevice image(stream_specimen().image);
  VirtualClock clock;
  {
    Volume volume(image, clock, {.seed = 1});
    try {
      volume.streams().receive(source_reading(stream));
    } catch (const Error& refusal) {
      if (volume.totals().inodes != 4 || volume.snapshots().list().size() != 1) {
        fail(EUCLEAN, "a stream that was refused ({}) has changed the volume", refusal.what());
      }
    }
    volume.close();
  }
  if (const CheckReport report = check_volume(image, clock, kForChecking); !report.clean()) {
    fail(EUCLEAN, "the stream leaves:\n{}", report.text());
  }
}

}  // namespace tracklfs::test
