// Compressed clusters, and the setting for them, in streams.
#include "check/check.hpp"
#include "lfs/format/cluster.hpp"
#include "snapshots/stream_rig.hpp"
#include "support/sample_data.hpp"

namespace tracklfs::test {
namespace {

constexpr Compression kStreamZstd{Compression::Method::kZstd, 2};

std::string numbered_lines(size_t length, size_t width = 20) {
  std::string text;
  while (text.size() < length) {
    text += fmt::format("{:>{}}\n", text.size() * 2654435761 % 1'000'003, width);
  }
  return text.substr(0, length);
}

struct StreamFrame {
  FrameType type;
  std::string payload;
};

std::vector<StreamFrame> frames_in(std::string_view stream) {
  const StreamSource source = source_of(stream);
  FrameReader reader(source);
  std::vector<StreamFrame> frames;
  while (frames.empty() || frames.back().type != FrameType::kEnd) {
    const FrameType type = reader.next();
    frames.push_back({type, std::string(as_text(reader.rest()))});
  }
  return frames;
}

std::string stream_made_of(const std::vector<StreamFrame>& frames) {
  std::string stream;
  const StreamSink sink = [&](Bytes bytes) { stream += as_text(bytes); };
  FrameWriter writer(sink);
  for (const StreamFrame& frame : frames) {
    writer.write(frame.type, text_bytes(frame.payload));
  }
  writer.flush();
  return stream;
}

class CompressedStreams : public testing::Test {
 protected:
  void SetUp() override {
    source->inodes().set_compression(file, kStreamZstd);
    source.write(file, 0, numbered_lines(40 * kBlockBytes - 100));
    source->snapshots().create({"one"});
  }

  void expect_a_clean_copy() {
    EXPECT_TRUE(read_tree(source) == read_tree(backup));
    backup->close();
    EXPECT_EQ(check_volume(backup.device(), backup.clock, {}).findings.size(), 0U);
    backup.mount();
  }

  TestVolume source;
  TestVolume backup{{.sector_bytes = 4096, .format = {.seed = 9}}};
  const InodeNumber file = source.create("file");
};

TEST_F(CompressedStreams, CarryClustersAsTheyAreStored) {
  const std::string stream = send_stream(source, "one");
  const Stat stat = source->inodes().stat(file);
  EXPECT_LT(stream.size(), stat.size / 2);
  EXPECT_EQ(std::ranges::count(frames_in(stream), FrameType::kData, &StreamFrame::type), 0);
  receive_stream(backup, stream);
  expect_a_clean_copy();
  EXPECT_EQ(backup->inodes().stat(file).sectors, stat.sectors);
  EXPECT_EQ(backup->inodes().stat(file).compression, kStreamZstd);

  source->inodes().set_compression(file, {});
  source->snapshots().create({"two"});
  receive_stream(backup, send_stream(source, "two", "one"));
  EXPECT_EQ(backup->inodes().stat(file).compression, Compression{});
}

TEST(LongClusters, StayCompressedOnAVolumeWithShorterSegments) {
  TestVolume source({.device_bytes = 128 * kMiB,
                     .format = {.segment_bytes = kMiB},
                     .volume = {.compression = kStreamZstd}});
  TestVolume backup({.format = {.segment_bytes = 128 * kKiB, .seed = 9}});
  Random random(1);
  const InodeNumber file = source.create("file");
  source.write(file, 3 * kBlockBytes, compressible_text(random, kMiB - 100, 0.5));
  source->snapshots().create({"one"});
  receive_stream(backup, send_stream(source, "one"));
  const auto longest = [&](TestVolume& disk) {
    return disk->files().map(file, {kClusterBlocks}, 1).at(0).extent.sectors;
  };
  EXPECT_LT(longest(backup), longest(source));
  EXPECT_LT(backup->inodes().stat(file).sectors, source->inodes().stat(file).sectors * 5 / 4);
  EXPECT_TRUE(source.read(file) == backup.read(file));
  backup->close();
  EXPECT_EQ(check_volume(backup.device(), backup.clock, {}).findings.size(), 0U);
}

TEST_F(CompressedStreams, ThatArePlainLeaveTheReceiversFormatAlone) {
  receive_stream(backup, send_stream(source, "one", {}, StreamForm::kPlain));
  expect_a_clean_copy();
  EXPECT_FALSE(backup->shape().has_compression());
}

TEST_F(CompressedStreams, HoldNothingThatAFileHasGivenUp) {
  source.write(file, 3 * kBlockBytes, "new");
  source->files().punch_hole(file, 16 * kBlockBytes, kBlockBytes);
  source->inodes().change(file, {.size = 38 * kBlockBytes});
  source->snapshots().create({"two"});
  const std::string stream = send_stream(source, "two");
  const std::string contents = source.read(file);
  for (const StreamFrame& frame : frames_in(stream)) {
    if (frame.type == FrameType::kCluster) {
      const Bytes payload = text_bytes(frame.payload);
      const UnpackedRef cluster = unpack_cluster(payload.subspan(sizeof(DataFrame)));
      for_each_member({view_as<DataFrame>(payload).first_block}, cluster->members(),
                      [&](BlockIndex index) {
                        EXPECT_TRUE(as_text(*cluster->at(index)) ==
                                    contents.substr(byte_offset(index), kBlockBytes));
                      });
    }
  }
  receive_stream(backup, stream);
  expect_a_clean_copy();
}

TEST_F(CompressedStreams, FollowRandomChanges) {
  Random random(1);
  std::string last = "one";
  receive_stream(backup, send_stream(source, last));
  for (unsigned round = 0; round < 20; ++round) {
    for (uint64_t left = random.below(6); left > 0; --left) {
      const uint64_t offset = random.below(uint64_t{4} << random.below(20));
      const uint64_t length = 1 + random.below(200 * kKiB);
      if (random.chance(0.7)) {
        source.write(file, offset, numbered_lines(length, 6 + random.below(60)));
      } else if (random.chance(0.5)) {
        source->files().punch_hole(file, offset, length);
      } else {
        source->inodes().change(file, {.size = offset});
      }
    }
    const std::string name = std::to_string(round);
    source->snapshots().create({name});
    source.housekeeper->cleaner().clean(1);
    receive_stream(backup, send_stream(source, name, std::exchange(last, name)));
    ASSERT_TRUE(source.read(file) == backup.read(file)) << round;
  }
  expect_a_clean_copy();
}

TEST_F(CompressedStreams, ThatAreMalformedAreRefused) {
  const std::vector<StreamFrame> sound = frames_in(send_stream(source, "one"));
  const auto is_refused = [&](FrameType type, const std::function<void(std::string&)>& spoil) {
    std::vector<StreamFrame> frames = sound;
    spoil(std::ranges::find(frames.rbegin(), frames.rend(), type, &StreamFrame::type)->payload);
    return error_from([&] { receive_stream(backup, stream_made_of(frames)); }) == EBADMSG;
  };
  const auto spoiling_byte = [](size_t offset, int added) {
    return
        [=](std::string& payload) { payload[offset] = static_cast<char>(payload[offset] + added); };
  };
  EXPECT_TRUE(is_refused(FrameType::kCluster, spoiling_byte(0, 1)));   // another place in its span
  EXPECT_TRUE(is_refused(FrameType::kCluster, spoiling_byte(0, 16)));  // beyond the end
  EXPECT_TRUE(is_refused(FrameType::kCluster, spoiling_byte(7, -1)));
  EXPECT_TRUE(is_refused(FrameType::kCluster, spoiling_byte(8, 5)));    // no method
  EXPECT_TRUE(is_refused(FrameType::kCluster, spoiling_byte(9, -16)));  // more than it claims
  EXPECT_TRUE(is_refused(FrameType::kCluster, [](std::string& payload) { payload.resize(40); }));
  EXPECT_TRUE(
      is_refused(FrameType::kCluster, [](std::string& payload) { payload.resize(70'000); }));
  EXPECT_TRUE(is_refused(FrameType::kInode, spoiling_byte(offsetof(InodeFrame, size), -1)));
  EXPECT_TRUE(is_refused(FrameType::kCompression, spoiling_byte(0, 1)));
  EXPECT_TRUE(is_refused(FrameType::kCompression, spoiling_byte(1, 18)));
  receive_stream(backup, stream_made_of(sound));
  expect_a_clean_copy();
}

}  // namespace
}  // namespace tracklfs::test
