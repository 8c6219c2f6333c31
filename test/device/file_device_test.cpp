#include "device/file_device.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <filesystem>
#include <thread>

#include "base/aligned_buffer.hpp"
#include "base/random.hpp"
#include "cli/mounted.hpp"
#include "cli/scratch_folder.hpp"
#include "device/image.hpp"
#include "device/loop_device.hpp"
#include "device/signature.hpp"
#include "support/machine.hpp"

namespace tracklfs::test {
namespace {

constexpr uint64_t kDeviceBytes = 16 * kMiB;

struct Backend {
  const char* name;
  OpenOptions options;
  uint64_t loop_sector_bytes = 0;  // 0 for the image itself
};

void PrintTo(const Backend& backend, std::ostream* out) {
  *out << backend.name;
}

AlignedBuffer seeded_buffer(uint64_t seed, size_t size) {
  AlignedBuffer buffer(size);
  Random(seed).fill(buffer.bytes());
  return buffer;
}

bool holds(BlockDevice& device, Sector start, Bytes expected) {
  AlignedBuffer found(expected.size());
  device.read(start, found.bytes());
  return as_text(found.bytes()) == as_text(expected);
}

// Has all its requests in flight at once, submitted by a thread that exits before they are done.
bool survives_a_burst(BlockDevice& device, uint64_t first_block, uint64_t blocks) {
  const AlignedBuffer data = seeded_buffer(first_block, blocks * kBlockBytes);
  std::vector<IoRequest> requests;
  for (uint64_t block = 0; block < blocks; ++block) {
    requests.push_back(IoRequest::write(Sector{(first_block + block) * kSectorsPerBlock},
                                        data.bytes().subspan(block * kBlockBytes, kBlockBytes),
                                        block % 64 == 0));
  }
  requests.push_back(IoRequest::flush());
  std::thread([&] {
    for (IoRequest& request : requests) {
      device.submit(request);
    }
  }).join();
  bool all_well = true;
  for (IoRequest& request : requests) {
    device.wait(request);
    all_well = all_well && request.error == 0 && request.completed > request.submitted;
  }
  device.write_durably(requests.front().start, data.bytes().first(kBlockBytes));
  return all_well && holds(device, requests.front().start, data.bytes());
}

class AnyBackend : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override {
    create_image(image, kDeviceBytes);
    if (GetParam().loop_sector_bytes != 0) {
      REQUIRE(loop_access());
      loop.emplace(image, LoopOptions{.sector_bytes = GetParam().loop_sector_bytes});
    }
    device = open_file_device(loop ? loop->path() : image, GetParam().options);
  }

  ScratchFolder scratch;
  std::string image = scratch / "image";
  std::optional<LoopDevice> loop;
  std::unique_ptr<BlockDevice> device;
};

TEST_P(AnyBackend, KnowsItsShapeAndRefusesWhatIsOutside) {
  const DeviceInfo& info = device->info();
  EXPECT_EQ(info.size_bytes, kDeviceBytes);
  EXPECT_EQ(info.logical_sector_bytes, std::max(GetParam().loop_sector_bytes, kSectorBytes));
  EXPECT_GE(info.physical_sector_bytes, info.logical_sector_bytes);
  EXPECT_EQ(info.max_request_bytes > 0, loop.has_value());
  EXPECT_THROW(device->write(info.whole().end(), seeded_buffer(1, kBlockBytes).bytes()), Error);
  EXPECT_EQ(std::filesystem::file_size(image), kDeviceBytes);
}

TEST_P(AnyBackend, MovesSingleSectorsLargeRequestsAndUnalignedMemory) {
  const uint64_t sector_bytes = device->info().logical_sector_bytes;
  const AlignedBuffer data = seeded_buffer(1, 9 * kMiB);
  for (const Bytes piece : {data.bytes().first(sector_bytes), data.bytes(),
                            data.bytes().subspan(3, 3 * sector_bytes)}) {
    device->write_durably(sector_at(sector_bytes), piece);
    AlignedBuffer found(piece.size() + 1);
    device->read(sector_at(sector_bytes), found.bytes().subspan(1));
    EXPECT_TRUE(as_text(found.bytes().subspan(1)) == as_text(piece));
    EXPECT_TRUE(read_whole_file(image).substr(sector_bytes, piece.size()) == as_text(piece));
  }
}

TEST_P(AnyBackend, ServesConcurrentBursts) {
  std::vector<std::jthread> threads;
  for (uint64_t number = 0; number < 4; ++number) {
    threads.emplace_back([=, this] { EXPECT_TRUE(survives_a_burst(*device, number * 300, 300)); });
  }
}

TEST_P(AnyBackend, StampsCompletionBeforeAnyoneWaits) {
  AlignedBuffer data(kBlockBytes);
  IoRequest request = IoRequest::read(Sector{0}, data.bytes());
  // However slow the machine, some pause is long enough for the read.
  for (Duration pause = std::chrono::milliseconds(5);; pause *= 2) {
    ASSERT_LT(pause, std::chrono::seconds(20));
    device->submit(request);
    std::this_thread::sleep_for(pause);
    const TimePoint before_waiting = system_clock().now();
    device->wait(request);
    if (request.completed < before_waiting) {
      break;
    }
  }
}

TEST_P(AnyBackend, DiscardsOnlyTheExtent) {
  const AlignedBuffer data = seeded_buffer(1, 3 * kMiB);
  device->write(Sector{0}, data.bytes());
  ASSERT_TRUE(device->discard({sector_at(kMiB), kMiB / kSectorBytes}));
  EXPECT_TRUE(holds(*device, Sector{0}, data.bytes().first(kMiB)));
  EXPECT_TRUE(holds(*device, sector_at(kMiB), AlignedBuffer::zeroed(kMiB).bytes()));
  EXPECT_TRUE(holds(*device, sector_at(2 * kMiB), data.bytes().last(kMiB)));
}

INSTANTIATE_TEST_SUITE_P(FileDevice, AnyBackend,
                         testing::Values(Backend{"image", {}},
                                         Backend{"buffered", {.direct = false}},
                                         Backend{"blocking", {.io_uring = false}},
                                         Backend{"loop", {}, 512}, Backend{"loop4k", {}, 4096},
                                         Backend{"blocking_loop", {.io_uring = false}, 512}));

class ImageFile : public testing::Test {
 protected:
  ImageFile() { create_image(image, kDeviceBytes); }

  ScratchFolder scratch;
  std::string image = scratch / "image";
};

void forbid_system_call(unsigned number) {
  std::array<sock_filter, 4> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{filter.size(), filter.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

TEST_F(ImageFile, WorksWhereIoUringIsForbidden) {
  for (const unsigned call : {SYS_io_uring_setup, SYS_io_uring_enter}) {
    // A filter binds only this thread and those that it starts.
    std::thread([&] {
      forbid_system_call(call);
      EXPECT_TRUE(survives_a_burst(*open_file_device(image), 0, 100));
    }).join();
  }
}

TEST_F(ImageFile, TakesSmallSectorsOnAHostWithLargeOnes) {
  REQUIRE(loop_access() + installed({"mkfs.ext4"}));
  const LoopDevice host(image, {.sector_bytes = 4096});
  const std::string folder = scratch.make_folder("host");
  run_checked({"mkfs.ext4", "-q", host.path()});
  const Mounted mounted({"mount", host.path(), folder}, folder, Mounted::Kind::kHelper);
  create_image(folder + "/inner", kMiB);
  const auto device = open_file_device(folder + "/inner");
  const AlignedBuffer data = seeded_buffer(1, kSectorBytes);
  device->write(Sector{1}, data.bytes());
  EXPECT_TRUE(holds(*device, Sector{1}, data.bytes()));
  EXPECT_EQ(device->info().physical_sector_bytes, 4096);
}

TEST_F(ImageFile, FailsAReadThatItsShrunkenFileCannotFill) {
  const auto device = open_file_device(image);
  std::filesystem::resize_file(image, kMiB);
  AlignedBuffer data(2 * kMiB);
  IoRequest request = IoRequest::read(Sector{0}, data.bytes());
  device->submit(request);
  device->wait(request);
  EXPECT_EQ(request.error, EIO);
  EXPECT_THROW(device->read(Sector{0}, data.bytes()), Error);
}

TEST_F(ImageFile, OpenedReadOnlyNeverChanges) {
  const auto device = open_file_device(image, {.read_only = true});
  EXPECT_THROW(device->write(Sector{0}, seeded_buffer(1, kBlockBytes).bytes()), Error);
  EXPECT_FALSE(device->discard(device->info().whole()));
  EXPECT_TRUE(all_zero(text_bytes(read_whole_file(image))));
}

TEST_F(ImageFile, ErrorsNameThePath) {
  for (const std::string& path : {scratch / "absent", scratch.path(), std::string("/dev/null")}) {
    try {
      open_file_device(path);
      ADD_FAILURE() << path;
    } catch (const Error& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with(path + ": ")) << error.what();
    }
  }
}

TEST_F(ImageFile, IsNotReplacedOrLeftHalfMade) {
  EXPECT_FALSE(create_image(image, kMiB));
  EXPECT_EQ(std::filesystem::file_size(image), kDeviceBytes);
  EXPECT_THROW(create_image(scratch / "huge", UINT64_MAX), Error);
  EXPECT_FALSE(std::filesystem::exists(scratch / "huge"));
  resize_image(image, kGiB);
  EXPECT_EQ(std::filesystem::file_size(image), kGiB);
}

TEST_F(ImageFile, LosesEverySignatureWhenWiped) {
  REQUIRE(installed({"mkfs.ext4", "sfdisk"}));
  EXPECT_TRUE(find_signatures(image).empty());
  run_checked({"mkfs.ext4", "-q", "-L", "home", image});
  EXPECT_EQ(find_signatures(image), Words{"ext4 labelled 'home'"});
  run_checked({"sfdisk", image}, "label: gpt\n");
  EXPECT_NE(find_signatures(image).back().find("partition table"), std::string::npos);
  wipe_signatures(image);
  EXPECT_TRUE(find_signatures(image).empty());
}

}  // namespace
}  // namespace tracklfs::test
